"""The commands that talk to a running broker."""

import re

import pytest

from amqp_support import bodies, refused
from commands import Commands

DEFINITIONS = """\
# Orders, and where they go
exchanges: [{name: orders, type: topic}]
queues:
  - name: new-orders
    arguments:
      x-queue-type: quorum
      x-delivery-limit: 5
  - name: "007"
bindings:
  - {source: orders, destination: new-orders, destination_type: queue, routing_key: order.created}
"""


@pytest.fixture
def headrace(server):
    server.start()
    return Commands(server)


def rows(table):
    return [re.split(r" {2,}", line.strip()) for line in table.splitlines()]


class TestUsage:
    def test_every_listed_command_has_help(self, server):
        headrace = Commands(server)
        names = [
            row[0] for row in rows(headrace("help").split("For a running broker:\n")[1].split("\n\n")[0])
        ]
        assert {"health", "status", "queue create", "publish", "consume", "user add", "apply"} <= set(names)
        for name in names:
            assert headrace("help", *name.split()).startswith(f"Usage: headrace {name} ")

    @pytest.mark.parametrize(
        "arguments, words",
        [
            (["publsh"], "did you mean 'publish'"),
            (["publish"], "too few arguments; usage: headrace publish QUEUE [BODY]"),
            (["consume", "q", "--cuont", "1"], "the nearest is --count"),
            (["consume", "q", "--count"], "--count needs a value"),
            (["health", "--json=1"], "--json takes no value"),
        ],
    )
    def test_mistake_is_explained(self, server, arguments, words):
        assert words in Commands(server).refusal(*arguments, status=2)

    def test_missing_broker_is_named_with_the_remedy_and_without_the_password(self, server):
        headrace = Commands(server)
        refusal = headrace.refusal("health", "--url", headrace.url.replace("//", "//me:secret@"))
        assert headrace.url in refusal and "headrace serve" in refusal and "secret" not in refusal

    def test_health_fails_under_an_alarm(self, server):
        server.start("--disk-reserve", "100TiB")
        assert "low on disk space" in Commands(server).refusal("health")


class TestMessages:
    def test_first_message(self, headrace):
        assert headrace("health") == "ok\n"
        assert "--create" in headrace.refusal("publish", "jobs", "hello")
        assert headrace("publish", "jobs", "hello", "--create") == ""
        assert headrace("consume", "jobs", "--count", "1") == "hello\n"
        assert headrace("consume", "jobs", "--wait", "0") == ""
        assert "only 0 of 1" in headrace.refusal("consume", "jobs", "--count", "1", "--wait", "10ms")

    def test_standard_input_is_one_message_or_one_a_line(self, headrace, connect):
        binary = bytes(range(256))
        headrace("publish", "a/b ?#", "--create", input=binary)
        assert headrace.run("consume", "a/b ?#", "--count", "1").stdout == binary + b"\n"
        headrace("publish", "a/b ?#", "--lines", input=b"\xef\xbb\xbfone\r\n\r\n two \nthree")
        assert bodies(connect().take("a/b ?#", 3)) == ["one", " two ", "three"]

    def test_flags_become_properties_and_headers(self, headrace, connect):
        flags = "--header a=1=2 --header b=é --id m --content-type text/csv --priority 3 --ttl 1h --group g"
        assert headrace.json("publish", "q", "--create", *flags.split(), "x")["id"] == "m"
        props = connect().get("q").props
        assert props.headers == {"a": "1=2", "b": "é", "x-group-id": "g"}
        assert (props.content_type, props.priority, props.expiration) == ("text/csv", 3, "3600000")

    def test_message_that_could_not_be_printed_stays(self, headrace):
        headrace("publish", "q", "--create", "--lines", input=b"a\nb\n")
        with open("/dev/full", "wb") as full:
            assert "stays in the queue" in headrace.refusal("consume", "q", "--count", "2", stdout=full)
        assert headrace("consume", "q", "--count", "2") == "a\nb\n"

    def test_peek_takes_nothing_and_keeps_control_characters_off_the_terminal(self, headrace):
        for body, tenant in [("\x1b[2Ja", "x"), ("b", "y"), ("c", "y")]:
            headrace("publish", "q", body, "--create", "--header", f"tenant={tenant}")
        headrace("publish", "q", "later", "--delay", "1h")
        assert [row[1:] for row in rows(headrace("peek", "q", "--count", "1"))][1:] == [
            ["ready", "0", "5", "\\x1b[2Ja"]
        ]
        assert rows(headrace("peek", "q", "--by", "tenant"))[:2] == [["COUNT", "VALUE"], ["2", "y"]]
        assert [m["body"] for m in headrace.json("peek", "q", "--state", "delayed")] == ["later"]
        assert headrace.json("status", "q")["ready"] == 3

    def test_redrive_sends_dead_letters_back(self, headrace, connect):
        headrace("queue", "create", "work", "dead-letter-queue=dead")
        headrace("publish", "work", "a")
        headrace("publish", "dead", "stray")
        mq = connect()
        mq.ch.basic_reject(mq.get("work").tag, requeue=False)
        mq.await_depth("dead", 2)
        assert headrace("redrive", "dead", "--dry-run").startswith(
            "would move 1 of 2 messages\n  1 to work\n"
        )
        mq.assert_holds("work")
        assert "1 stayed: they do not say where they came from" in headrace("redrive", "dead")
        mq.assert_holds("work", "a")


class TestQueues:
    def test_create_list_alter_purge_delete(self, headrace, connect):
        create = ["queue", "create", "q", "--type", "quorum", "message-ttl=1h", "max-length-bytes=1KiB"]
        assert [headrace(*create), headrace(*create)] == [
            "queue 'q' is created\n",
            "queue 'q' exists already\n",
        ]
        headrace("publish", "q", "--lines", input=b"a\nb\nc\n")
        assert rows(headrace("queue", "list"))[1] == [
            *["q", "quorum", "3", "0", "0"],
            "x-message-ttl=3600000 x-max-length-bytes=1024",
        ]
        mq = connect()
        headrace("queue", "alter", "q", "max-length=2", "--pause")
        mq.await_depth("q", 2)
        assert "(paused)" in headrace("status", "q") and "never: it has no consumer" in headrace(
            "status", "q"
        )
        assert "not empty" in headrace.refusal("queue", "delete", "q", "--if-empty")
        assert headrace.json("queue", "purge", "q")["messages_ready"] == 0
        headrace("queue", "delete", "q", "--if-empty")
        assert headrace.json("queue", "list") == []

    def test_wrong_argument_gets_the_brokers_reason(self, headrace):
        assert 'x-max-length must be a whole number of messages, not "many"' in headrace.refusal(
            "queue", "create", "q", "max-length=many"
        )

    def test_status_shows_the_broker_and_each_consumer(self, headrace, connect):
        headrace("publish", "q", "--create", "--lines", "--group", "g", input=b"a\nb\n")
        connect().consume("q", prefetch=9).take(1)
        assert ["Queues", "1"] in rows(headrace("status"))
        lines = rows(headrace("status", "q"))
        assert ["g", "1", "0", "leased"] in lines and lines[-1][1:5] == ["AMQP 0-9-1", "guest", "9", "1"]


def test_user_is_added_granted_changed_and_deleted(headrace, connect):
    def login(password):
        return ["--url", headrace.url.replace("//", f"//app:{password}@")]

    headrace("queue", "create", "q")
    headrace("user", "add", "app", input=b"p@ss word\r\n")
    assert "exists" in headrace.refusal("user", "add", "app", input=b"other")
    headrace("user", "grant", "app", "--read", "^q$")
    headrace("user", "tags", "app", "monitoring")
    assert {"name": "app", "tags": ["monitoring"], "vhosts": ["/"]} in headrace.json("user", "list")
    headrace("consume", "q", "--wait", "0", *login("p%40ss%20word"))
    with refused(403):
        connect().connect("app", "p@ss word").channel().queue_delete("q")
    headrace("user", "password", "app", input=b"new")
    assert "HEADRACE_URL" in headrace.refusal("status", *login("p%40ss%20word"))
    headrace("status", *login("new"))
    headrace("user", "revoke", "app")
    headrace.refusal("consume", "q", "--wait", "0", *login("new"))
    headrace("user", "delete", "app")
    assert [user["name"] for user in headrace.json("user", "list")] == ["guest"]


class TestDefinitions:
    @staticmethod
    def changes(result):
        return sorted((change["action"], change["kind"]) for change in result["changes"])

    def test_apply_shows_what_changes_and_deletes_only_with_prune(self, headrace, connect, tmp_path):
        file = tmp_path / "orders.yaml"
        file.write_text(DEFINITIONS)
        headrace("queue", "create", "stray")
        assert "dry run" in headrace("apply", file, "--dry-run")
        assert not connect().queue_exists("new-orders")
        assert ["create", "queue", "/", "007"] in rows(headrace("apply", file))
        assert connect().routes("orders", "order.created")
        assert headrace("apply", file) == "nothing to change\n"
        assert self.changes(headrace.json("apply", file, "--prune")) == [("delete", "queue")]

    def test_export_applies_to_another_broker_at_its_start(self, headrace, new_server, tmp_path):
        headrace("apply", "-", input=DEFINITIONS.encode())
        file = tmp_path / "exported.json"
        file.write_text(headrace("export"))
        other = Commands(new_server().start("--definitions", file))
        assert [queue["name"] for queue in other.json("queue", "list")] == ["007", "new-orders"]
        assert other("apply", "-", "--prune", input=DEFINITIONS.encode()) == "nothing to change\n"

    @pytest.mark.parametrize(
        "text",
        [
            "\ufeff" + DEFINITIONS.replace("\n", "\r\n"),
            "---\n" + DEFINITIONS.replace("\n", "  # note\n\n") + "---\n",
            DEFINITIONS.replace("quorum", "'quorum'").replace('"007"', "007"),
            DEFINITIONS.replace("topic}", "topic, durable: True, arguments: ~}"),
            DEFINITIONS.replace("x-queue-type: quorum", "<<: {x-queue-type: &kind quorum}"),
        ],
        ids=["windows", "comments", "quotes", "words", "merge"],
    )
    def test_file_as_people_save_it_is_the_same_as_a_clean_one(self, headrace, text):
        headrace("apply", "-", input=DEFINITIONS.encode())
        assert headrace("apply", "-", "--prune", input=text.encode()) == "nothing to change\n"

    @pytest.mark.parametrize(
        "content, words",
        [
            (DEFINITIONS.replace("limit: 5", "limit: five").encode(), "bad.yaml:4: queues[0]"),
            (DEFINITIONS.replace("topic}]", "topic]").encode(), "bad.yaml:2: "),
            (DEFINITIONS.replace("order.created", "*.created").encode(), "bad.yaml:10: "),
            ((DEFINITIONS + "---\nqueues: []\n").encode(), "bad.yaml:12: a second document"),
            (DEFINITIONS.encode("utf-16"), "bad.yaml is not UTF-8"),
            (b"", "bad.yaml: it is empty"),
            (b'// ours\n{"queues": []}', "a comment begins with #"),
            ("queues:\N{NO-BREAK SPACE}[]\nusers: []".encode(), "no-break space"),
        ],
        ids=["value", "syntax", "star", "documents", "utf-16", "empty", "slashes", "no-break"],
    )
    def test_wrong_file_is_named_with_line_and_cause_and_changes_nothing(
        self, headrace, tmp_path, content, words
    ):
        (tmp_path / "bad.yaml").write_bytes(content)
        assert words in headrace.refusal("apply", tmp_path / "bad.yaml")
        assert headrace.json("queue", "list") == []

    def test_wrong_file_at_the_start_opens_no_port(self, server, tmp_path):
        (tmp_path / "bad.yaml").write_text(DEFINITIONS.replace("type: topic", "type: tropic"))
        assert "bad.yaml:2: exchanges[0]" in server.refusal("--definitions", tmp_path / "bad.yaml")
