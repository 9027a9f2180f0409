"""The console, in Chromium. After each test, the browser must have logged no error and no warning."""

import json

import pytest
from pika import BasicProperties
from selenium.webdriver import ActionChains, Keys

from chromium import chromium
from console_support import Console
from http_support import bodies, declare, eventually, fill

pytestmark = pytest.mark.timeout(300)

# It would end an attribute, a text area or a title, and it is a valid pattern too.
MARKUP = "\"'></textarea></title><img src=x onerror=alert(1)><u>&amp;"
LISTS = "flow queues dead-letters workflows routes exchanges connections publish"
LISTS += " policies vhosts users definitions"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visitor(browser, server):
    """A console that nobody has logged in to."""
    console = Console(browser, server.start())
    console.resize(1280, 900)
    yield console
    console.run("localStorage.clear()")
    browser.get("about:blank")
    assert console.complaints() == []


@pytest.fixture
def console(visitor):
    visitor.log_in()
    return visitor


def reject(console, queue, count):
    messages = console.http.receive(queue, max=count)
    assert len(messages) == count
    assert console.http.settle("nack", queue, messages, requeue=False) == []


def reply(console, queue, **fields):
    """As a workflow's worker. Returns the command."""
    (message,) = console.http.receive(queue, wait="20s", max=1)
    command = json.loads(message["body"])
    console.http.publish(command["reply_to"], json.dumps(fields))
    console.http.settle("ack", queue, [message])
    return command


def define_workflow(console, name="fulfil", first="pay"):
    steps = [{"name": first, "queue": "payments", "undo": "refunds"}, {"name": "ship", "queue": "shipping"}]
    console.api("PUT", "workflows", "/", name, **{"from": {"queue": "orders"}, "steps": steps})


def test_logs_in_and_out_and_outlasts_a_restart(visitor, server):
    console = visitor
    console.browser.get(console.url + "#/queues")
    console.fill({"User": "guest", "Password": "wrong"})
    console.click("Log in")
    console.see("password", within="[role=alert]")
    console.fill({"Password": "guest"})
    console.click("Log in")
    console.see("No queues yet")
    assert console.run("return document.cookie") == ""

    server.stop()
    console.see("The broker cannot be reached")
    server.start()
    declare(server, "jobs")
    console.see("jobs")
    console.miss("cannot be reached")

    console.click("Log out")
    console.find("button", "Log in")
    console.log_in()
    console.api("PUT", "users", "guest", password="another", tags=["administrator"])
    console.see("Your session has ended")
    console.excuse("401|ERR_CONNECTION|ERR_EMPTY_RESPONSE|503")


def test_an_empty_broker_shows_how_to_begin_and_loads_nothing_from_elsewhere(console):
    console.see("Send your first message", f"curl -u guest:guest {console.url}v1/queues/jobs/messages")
    for section in LISTS.split():
        console.open(section)
        assert not console.text("[role=alert]")
    loaded = console.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(url.startswith(console.url) for url in loaded)
    console.click("Overview")
    console.click("Do it for me")
    console.see("Hello, world", within="summary")


def test_creates_and_binds_a_queue_publishes_and_sees_the_chart_move(console):
    console.click("Queues")
    console.click("New queue")
    console.fill({"Name": "jobs", "Time to live": "soon"})
    console.click("Create queue")
    console.see("as a number and a unit", within="dialog")
    console.answer("Create queue", {"Time to live": "5 min"})
    console.click("Bindings")
    console.click("Add binding")
    console.answer("Bind", {"From exchange": "amq.topic", "Routing key": "hello.*"})
    console.see("hello.*", within="table")
    assert console.api("GET", "queues", "/", "jobs")["arguments"]["x-message-ttl"] == 300_000

    console.click("Publish and watch")
    console.click("Watch")
    console.see("Live")
    console.fill({"Body": "first of many"})
    console.click("Publish")
    console.see("hello/world", "first of many", within="summary")

    console.open("queues", "/", "jobs")
    console.see("Ready1", within=".legend")
    # The top half of the backlog's chart is blank, but for its grid, until the line rises into it.
    coloured = """
        const canvas = document.querySelectorAll(".plot")[1].querySelector("canvas");
        const { data } = canvas.getContext("2d", { willReadFrequently: true })
            .getImageData(0, 0, canvas.width, canvas.height / 2);
        return data.some((red, i) => i % 4 === 0 && data[i + 3] > 200 && red - data[i + 2] > 60);"""
    assert not console.run(coloured)
    fill(console.server, "jobs", [(b"more", None)] * 99)
    console.see("Ready100", within=".legend")
    assert console.run(coloured)
    console.excuse("willReadFrequently")


def test_browses_without_disturbing(console):
    declare(console.server, "jobs")
    odd = [
        (b'{"id":12345678901234567890,"tags":["a"]}', BasicProperties(headers={"region": "eu"})),
        (b"<order><id>7</id></order>", None),
        (b"\x00\xffhi", None),
    ]
    later = (b"later", BasicProperties(headers={"x-delay": 7_200_000}))
    fill(console.server, "jobs", odd + [(f"plain {n}", None) for n in range(30)] + [later])
    console.open("queues", "/", "jobs", "messages")
    for line in ("12345", "<order>", "binary"):
        console.unfold(line)
    console.see("0000 00 ff 68 69 ..hi")
    assert console.run("return [...document.querySelectorAll('pre')].map((e) => e.textContent)")[:2] == [
        '{\n  "id": 12345678901234567890,\n  "tags": [\n    "a"\n  ]\n}',
        "<order>\n  <id>7</id>\n</order>",
    ]
    console.click("Next")
    console.see("plain 29", "Delayed, due in 2 h")

    console.fill({"Selector": "region = 'eu'" + Keys.ENTER})
    console.see("12345678901234567890")
    console.browser.refresh()
    console.see("12345678901234567890")
    assert "plain" not in console.text()
    console.fill({"Selector": "region = " + Keys.ENTER})
    console.see("elector", within="[role=alert]")
    console.excuse("400")
    assert [message["attempt"] for message in console.http.receive("jobs", max=100)] == [1] * 33


def test_sends_back_one_dead_letter_a_selection_a_group_and_all(console):
    declare(console.server, "dead")
    for queue, count in ("jobs", 5), ("mail", 2):
        declare(console.server, queue, dead_letter_queue="dead")
        fill(
            console.server,
            queue,
            [(f"{queue}{n}", BasicProperties(message_id=f"{queue}{n}")) for n in range(count)],
        )
        reject(console, queue, count)
    console.see("dead has new dead letters")
    console.click("See why")
    console.see("jobs Rejected by a consumer 5", "mail Rejected by a consumer 2", within="table")

    console.unfold("jobs3")
    console.see("Rejected by a consumer in jobs", within=".history")
    console.click("Send back", near="jobs3")
    console.answer("Send back")
    console.see("Sent 1 message back to jobs")
    console.miss("jobs3")

    console.click("Select jobs0")
    console.click("Select jobs4")
    console.until(lambda: console.run("return document.querySelector('.selection button')"), "button").click()
    console.answer("Send back")
    console.see("Sent 2 messages back to jobs")
    assert bodies(console.http.browse("jobs")) == ["jobs3", "jobs0", "jobs4"]

    console.click("Send back", near="mail")
    console.answer("Send back")
    console.see("Sent 2 messages back to mail")
    assert bodies(console.http.browse("dead")) == ["jobs1", "jobs2"]

    console.click("Send all back")
    console.answer("Send back")
    console.see("The queue is empty")
    assert len(console.http.browse("jobs")) == 5


def test_follows_a_failed_run_retries_it_and_cancels_the_next(console):
    define_workflow(console)
    console.http.publish("orders", '{"id": 17}')
    run = reply(console, "payments", charge="ch_81")["run"]
    reply(console, "shipping", **{"x-error": "out of stock"})
    reply(console, "refunds", **{"x-error": "card expired"})
    console.see("The workflow fulfil has 1 stuck run")
    console.click("See runs")
    console.click(run)
    console.see("pay could not be undone: card expired", "ship failed: out of stock", "ch_81")
    console.click("Retry")
    console.answer("Retry")
    reply(console, "refunds")
    console.see("pay Undone ship Failed", within=".timeline")
    bars = console.run("return [...document.querySelectorAll('.timeline rect')].map((e) => e.classList[0])")
    assert bars == ["good", "bad", "undo", "bad"]

    console.see("The run has failed")
    console.click("Retry")
    console.answer("Retry")
    console.see("pay waits for a reply")
    assert run not in console.text("h1")
    console.click("Cancel run")
    console.answer("Cancel run")
    console.click("fulfil")
    console.see("Failed 2", within=".tabs")


def test_says_what_is_stuck_and_maps_and_traces_the_flow(console):
    console.api(
        "PUT",
        "queues",
        "/",
        "small",
        durable=True,
        arguments={"x-max-length": 1, "x-overflow": "reject-publish"},
    )
    console.api("PUT", "routes", "/", "relay", **{"from": {"queue": "in"}, "to": {"queue": "small"}})
    declare(console.server, "audit")
    console.api("POST", "bindings", "/", "e", "amq.topic", "q", "in", routing_key="in.#")
    console.api(
        "POST",
        "bindings",
        "/",
        "e",
        "amq.topic",
        "q",
        "audit",
        routing_key="#",
        arguments={"x-selector": "n > 5"},
    )
    fill(console.server, "in", [(b"m", None)] * 3)
    fill(console.server, "audit", [(b"m", None)] * 3)
    console.see("audit is growing and has no consumer", "The route relay is down", within=".concerns")
    console.click("Routes")
    console.see("relay queue 'small' is full in → small Down", within="table")

    console.click("Flow map")
    console.see("route, down", "in.#", within=".map")
    console.fill({"Exchange": "amq.topic", "Routing key": "other"})
    console.see("It would reach no queue")
    console.fill({"Headers": "n = 6"})
    console.see("It would reach 1 queue: audit")
    assert len(console.http.browse("audit")) == 3

    def publish_and_look():
        console.api(
            "POST", "exchanges", "/", "amq.topic", "publish", routing_key="in.a", payload="", properties={}
        )
        return console.text(".binding .rate")

    assert console.until(publish_and_look, "rate").endswith("/s")


def test_searches_sorts_and_pages_queues_in_the_url(console):
    queues = [{"name": f"q{n:03}", "vhost": "/", "durable": True} for n in range(120)]
    console.api("POST", "definitions", queues=queues)
    console.http.publish("q117", "m")
    console.open("queues")
    console.click("Next")
    console.see("q050", "Page 2 of 3")
    ActionChains(console.browser).send_keys("/", "q11").perform()
    console.see("10 of 120 queues")
    console.click("Ready")
    console.match("^q117", within="tbody")
    console.browser.refresh()
    console.match("^q117", within="tbody")
    console.see("10 of 120 queues")
    console.click("Flow map")
    console.see("There is too much to draw at once. This is around q117")


def test_changes_a_setting_and_asks_before_it_destroys(console):
    declare(console.server, "jobs")
    console.http.publish("jobs", "m")
    console.open("queues", "/", "jobs", "settings")
    console.click("Change", near="Length limit")
    console.answer("Save", {"Length limit": "1,000"})
    console.see("1,000 Changed here")
    assert console.api("GET", "queues", "/", "jobs")["overrides"] == {"x-max-length": 1000}

    console.find("button", "Purge").send_keys(Keys.ENTER)
    console.see("It has 1 message", within="dialog")
    console.browser.switch_to.active_element.send_keys(Keys.ENTER)  # on Cancel
    console.miss("It has 1 message")
    assert len(console.http.browse("jobs")) == 1
    console.click("Purge")
    console.answer("Purge")
    assert console.http.browse("jobs") == []
    console.click("Delete")
    console.answer("Delete queue")
    console.see("No queues yet")


def test_makes_a_vhost_and_a_user_who_sees_only_that(console):
    declare(console.server, "secret")
    console.click("Vhosts")
    console.click("New vhost")
    console.answer("Save vhost", {"Name": "shop", "Most queues": "10"})
    console.api("PUT", "queues", "shop", "carts", durable=True)
    console.open("users")
    console.click("New user")
    console.click("Management: this console, for its own vhosts")
    console.answer("Save user", {"Name": "clerk", "Password": "größer"})
    console.click("Add permissions")
    console.answer("Save", {"Vhost": "shop", "Configure": "", "Read": ""})
    console.click("Log out")
    console.find("button", "Log in")

    console.log_in("clerk", "größer")
    assert "Users" not in console.text("nav")
    for section in LISTS.split():
        console.open(section)
        assert "secret" not in console.text() and not console.text("[role=alert]")
    console.see("needs a user with the tag")
    console.open("queues")
    console.click("carts")
    console.click("Messages")
    console.see("Read access", within="[role=alert]")
    console.open("queues", "/", "secret")
    assert console.text("[role=alert]") and not console.text(".stats")
    console.excuse("403|404")


def test_exports_and_imports_after_showing_what_would_change(console, tmp_path):
    declare(console.server, "jobs")
    downloads = tmp_path / "downloads"
    console.browser.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)}
    )
    console.click("Import and export")
    console.click("Download definitions")
    (exported,) = eventually(lambda: list(downloads.glob("*.json")))
    exported.write_bytes(b"\xef\xbb\xbf" + exported.read_bytes().replace(b"\n", b"\r\n"))
    console.api("DELETE", "queues", "/", "jobs")
    console.find("input", "File").send_keys(str(exported))
    console.click("Show what would change")
    console.see("Create queue jobs")
    assert console.api("GET", "queues") == []
    console.click("Import")
    console.answer("Import")
    assert [queue["name"] for queue in console.api("GET", "queues")] == ["jobs"]


def test_lists_and_closes_connections_of_each_protocol(console, connect, mqtt, stomp):
    connect(), mqtt.connect(), stomp.connect()
    console.click("Connections")
    console.see("AMQP 0-9-1", "MQTT", "STOMP")
    console.run("document.querySelector('tbody a').click()")
    console.click("Close")
    console.answer("Close connection")
    console.see("2 connections")
    console.excuse("404")


def put_markup_everywhere(console, channel):
    """Returns the run that has it."""
    api, marked, dead = console.api, {MARKUP: MARKUP}, MARKUP + ".dead"
    api("PUT", "vhosts", MARKUP, description=MARKUP)
    api("PUT", "users", MARKUP, password="p", tags=[MARKUP])
    api("PUT", "permissions", MARKUP, MARKUP, configure=MARKUP, write=MARKUP, read=MARKUP)
    api("PUT", "policies", "/", MARKUP, pattern=MARKUP + "|&amp;$", definition={"dead-letter-queue": dead})
    api("PUT", "exchanges", "/", MARKUP, type="direct", arguments=marked)
    api("PUT", "queues", "/", dead, durable=True)
    api("PUT", "queues", "/", MARKUP, durable=True, arguments=marked)
    api("POST", "bindings", "/", "e", MARKUP, "q", MARKUP, routing_key=MARKUP, arguments=marked)
    sink = {"exchange": MARKUP, "routing_key": MARKUP + "unbound"}
    api(
        "PUT",
        "routes",
        "/",
        MARKUP,
        **{"from": {"queue": "in"}, "steps": [{"set_headers": marked}], "to": sink},
    )
    console.http.publish("in", MARKUP)
    texts = "message_id correlation_id reply_to type app_id content_type content_encoding".split()
    properties = BasicProperties(headers=marked, **dict.fromkeys(texts, MARKUP))
    for body in (MARKUP, json.dumps(marked), f"<a>{MARKUP}</a>", b"\0" + MARKUP.encode()):
        channel.basic_publish(MARKUP, MARKUP, body, properties)
        channel.basic_reject(channel.basic_get(MARKUP)[0].delivery_tag, requeue=False)
    channel.basic_consume(MARKUP, print, consumer_tag=MARKUP)
    define_workflow(console, MARKUP, MARKUP)
    channel.basic_publish("", "orders", json.dumps(marked), BasicProperties(correlation_id=MARKUP))
    return reply(console, "payments", **{"x-error": MARKUP})["run"]


def test_markup_stays_text_on_every_page_which_fits_a_phone(console):
    def check():
        console.until(
            lambda: MARKUP in console.run("return document.querySelector('main').textContent"), "markup"
        )
        assert console.run("return document.querySelectorAll('main img, dialog img, u').length") == 0
        assert console.run("return document.documentElement.scrollWidth") <= 390, console.text("h1")

    with console.server.connect(client_properties={"connection_name": MARKUP, MARKUP: MARKUP}) as connection:
        run = put_markup_everywhere(console, connection.channel())
        console.browser.refresh()
        console.see("Overview")
        console.resize(390, 800)
        pages = [(section,) for section in ["", *LISTS.split()] if section not in ("publish", "definitions")]
        pages += [("queues", "/", MARKUP, tab) for tab in ("activity", "consumers", "bindings", "settings")]
        pages += [(section, "/", MARKUP) for section in ("exchanges", "routes", "workflows")]
        pages += [
            ("workflows", "/", MARKUP, run),
            ("users", MARKUP),
            ("dead-letters", "/", MARKUP + ".failed"),
        ]
        pages += [("connections", console.api("GET", "connections")[0]["name"])]
        for page in pages:
            console.open(*page)
            check()

    console.open("dead-letters", "/", MARKUP + ".dead")
    console.run("for (const line of document.querySelectorAll('summary')) line.click()")
    console.until(lambda: console.text(".details").count("Body") == 4, "opened messages")
    check()
    console.click("Send back", near="Rejected")
    console.see(f"from {MARKUP}", within="dialog")
    check()
    console.open("policies")
    console.click("Edit")
    assert console.find("input", "Whose names match").get_property("value") == MARKUP + "|&amp;$"
    check()
    console.open("publish")
    console.click("Watch")
    console.see("Live")
    console.fill({"Routing key": MARKUP, "Body": MARKUP})
    console.click("Publish")
    check()
    console.open("queues", "/", MARKUP + "missing")
    console.see(MARKUP, within="[role=alert]")
    check()
    console.excuse("404")


def test_the_dark_theme_is_remembered(console):
    def brightness():
        colour = console.run("return getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness() > 200
    console.fill({"Theme": "Dark"})
    console.browser.refresh()
    console.see("Overview")
    assert brightness() < 50
