"""The outbox source and the inbox sink, on SQLite and on PostgreSQL."""

import contextlib
import json
import random
import time

import pika
import pytest

from amqp_support import QUIET, Api, bodies, eventually
from databases import PASSWORD, Postgres, Sqlite
from http_support import fill
from server import PATIENCE


@pytest.fixture(scope="module")
def postgres_server():
    with contextlib.closing(Postgres()) as postgres:
        yield postgres


@pytest.fixture
def postgres(postgres_server):
    return postgres_server.empty()


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "shop.db")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def api(server):
    server.start()
    return Api(port=15672 + server.offset)


@pytest.fixture
def mq(api, connect):
    return connect()


def define(api, source, sink, name="r"):
    api.post("definitions", routes=[{"name": name, "from": source, "to": sink}])


def outbox(db, table="outbox", **settings):
    return {"outbox": table, "uri": db.uri, "poll": "10ms", **settings}


def inbox(db, table="inbox", **settings):
    return {"inbox": table, "uri": db.uri, **settings}


def relay(api, db, **settings):
    define(api, outbox(db, **settings), {"queue": "out"})


def status(api, name="r"):
    return api.get("routes", "/", name)


def await_down(api, cause):
    eventually(lambda: (now := status(api))["state"] == "down" and cause in now["last_error"])


def await_count(db, rows, count):
    eventually(lambda: db.count(rows), count, timeout=PATIENCE)


def failures(api, mq, count):
    """Their queue appears with the first."""
    eventually(lambda: status(api)["failed"], count)
    return mq.take("r.failed", count)


def feed(server, *messages):
    """Pairs of an id and a body."""
    fill(
        server, "in", [(body, pika.BasicProperties(message_id=id, delivery_mode=2)) for id, body in messages]
    )


# The outbox


def test_a_row_becomes_a_persistent_message_and_is_deleted(api, mq, db):
    db.run("CREATE TABLE outbox (n SERIAL_KEY, payload BYTES, topic text, extra text, media text)")
    insert = "INSERT INTO outbox (payload, topic, extra, media) VALUES (?, ?, ?, ?)"
    db.run(insert, b"\0\xff", "order.created", '{"tenant": "é", "try": 2}', "image/png")
    db.run(insert, None, "order.paid", None, None)
    queue = mq.bound_queue("amq.topic", "order.*")
    columns = {
        "id": "n",
        "body": "payload",
        "routing_key": "topic",
        "headers": "extra",
        "content_type": "media",
    }
    define(api, outbox(db, columns=columns), {"exchange": "amq.topic"})

    first, second = mq.take(queue, 2)
    assert (first.body, first.method.routing_key, first.props.message_id) == (b"\0\xff", "order.created", "1")
    assert (first.props.delivery_mode, first.props.content_type) == (2, "image/png")
    assert first.headers == {"tenant": "é", "try": 2}
    assert (second.body, second.props.message_id, second.headers) == (b"", "2", {})
    await_count(db, "outbox", 0)


@pytest.mark.parametrize(
    "way, column, unsent",
    [("mark", "timestamp", "sent IS NULL"), ("flag", "boolean DEFAULT false", "NOT sent")],
)
def test_rows_can_be_kept_and_ordered_by_another_column(api, mq, db, way, column, unsent):
    db.run(f"CREATE TABLE outbox (id text PRIMARY KEY, body text, turn integer, sent {column})")
    db.run("INSERT INTO outbox (id, body, turn) VALUES ('a', 'second', 2), ('b', 'first', 1)")
    relay(api, db, order_by="turn", **{way: "sent"})
    await_count(db, f"outbox WHERE {unsent}", 0)
    db.run("INSERT INTO outbox (id, body, turn) VALUES ('c', 'third', 3)")
    mq.assert_holds("out", "first", "second", "third")
    assert db.count("outbox") == 3


def test_a_row_that_is_committed_late_is_not_missed(api, mq, postgres):
    postgres.run("CREATE TABLE outbox (id SERIAL_KEY, body jsonb)")
    relay(api, postgres)
    with contextlib.closing(postgres.connect()) as slow:
        postgres.execute(slow, "INSERT INTO outbox (body) VALUES ('1')")
        postgres.run("INSERT INTO outbox (body) VALUES ('2')")
        mq.assert_holds("out", "2")
        await_count(postgres, "outbox", 0)
        slow.commit()
    mq.assert_holds("out", "1")


def test_a_row_stays_until_its_message_is_on_disk(server, disk, connect, sqlite):
    sqlite.run("CREATE TABLE outbox (id SERIAL_KEY, body text)")
    disk.remember_changes()
    server.start(env=disk.environment)
    relay(Api(port=15672 + server.offset), sqlite)
    disk.hang_after(b"never synced")
    sqlite.run("INSERT INTO outbox (body) VALUES ('never synced')")
    eventually(lambda: server.files_holding(b"never synced"))
    time.sleep(QUIET)
    server.kill()
    assert sqlite.count("outbox") == 1
    disk.cut_power()
    server.start()
    await_count(sqlite, "outbox", 0)
    connect().assert_holds("out", "never synced")


def test_a_kill_between_storing_and_deleting_doubles_nothing(server, api, connect, db):
    db.run("CREATE TABLE outbox (id SERIAL_KEY, body text)")
    db.add_numbers("outbox", 5)
    with db.locked("outbox"):
        relay(api, db)
        connect().assert_holds("out", *"12345")
        api.put("queues", "/", "a-durable-change-after-the-acknowledgements", durable=True)
        server.kill()
        if isinstance(db, Postgres):
            db.hang_up_on_the_broker()
    assert db.count("outbox") == 5
    db.run("INSERT INTO outbox (body) VALUES ('6')")
    server.start()
    await_count(db, "outbox", 0)
    connect().assert_holds("out", "6")


def test_replacing_the_route_while_it_waits_for_the_database_doubles_nothing(api, mq, db):
    db.run("CREATE TABLE outbox (id SERIAL_KEY, body text)")
    db.add_numbers("outbox", 3)
    with db.locked("outbox"):
        relay(api, db)
        mq.assert_holds("out", *"123")
        relay(api, db, poll="20ms")
    db.run("INSERT INTO outbox (body) VALUES ('4')")
    await_count(db, "outbox", 0)
    mq.assert_holds("out", "4")


def test_an_id_that_sqlite_gives_out_again_is_a_new_row(api, mq, sqlite):
    sqlite.run("CREATE TABLE outbox (id INTEGER PRIMARY KEY, body text)")
    relay(api, sqlite)
    for _ in range(3):
        sqlite.run("INSERT INTO outbox (body) VALUES ('same')")
        assert mq.get("out", auto_ack=True).props.message_id == "1"
        await_count(sqlite, "outbox", 0)


def test_a_bad_row_is_set_aside_and_blocks_no_other(server, connect, db):
    server.start("--max-message-size", "1KiB")
    db.run("CREATE TABLE outbox (id text PRIMARY KEY, body text, headers text)")
    rows = [("a", "1", "{oops"), ("b" * 300, "2", None), ("c", "x" * 2000, None), ("d", "good", "{}")]
    for row in rows:
        db.run("INSERT INTO outbox VALUES (?, ?, ?)", *row)
    relay(Api(port=15672 + server.offset), db, columns={"headers": "headers"})
    await_count(db, "outbox", 0)

    mq = connect()
    mq.assert_holds("out", "good")
    failed = mq.take("r.failed", 3)
    assert bodies(failed) == [body for _, body, _ in rows[:3]]
    causes = "column 'headers': not valid JSON", "column 'id': it has 300 bytes", "max-message-size"
    assert all(cause in message.headers["x-route-error"] for cause, message in zip(causes, failed))
    assert (failed[0].props.message_id, failed[0].headers["x-outbox-headers"]) == ("a", "{oops")


def test_large_rows_come_a_few_at_a_time(api, mq, db):
    db.run("CREATE TABLE outbox (id SERIAL_KEY, body text)")
    for letter in "abcd":
        db.run("INSERT INTO outbox (body) VALUES (?)", letter * 3_000_000)
    relay(api, db)
    assert [(message.body[:1], len(message.body)) for message in mq.take("out", 4)] == [
        (letter.encode(), 3_000_000) for letter in "abcd"
    ]


def test_a_row_is_never_deleted_unread_for_sharing_an_id(api, mq, sqlite):
    sqlite.run("CREATE TABLE outbox (id integer DEFAULT 7, body text)")
    sqlite.add_numbers("outbox", 20)
    relay(api, sqlite)
    await_count(sqlite, "outbox", 0)
    assert sorted(map(int, bodies(mq.take("out", 20)))) == list(range(1, 21))


def test_rows_that_cannot_be_deleted_are_sent_once(api, mq, sqlite):
    sqlite.run("CREATE TABLE outbox (id SERIAL_KEY, body text)")
    sqlite.run("CREATE TRIGGER keep BEFORE DELETE ON outbox BEGIN SELECT RAISE(IGNORE); END")
    sqlite.add_numbers("outbox", 2)
    relay(api, sqlite)
    await_down(api, "only 0 of 2 rows could be deleted")
    sqlite.run("DROP TRIGGER keep")
    await_count(sqlite, "outbox", 0)
    mq.assert_holds("out", "1", "2")


def test_a_missing_table_or_column_is_named_and_waited_for(api, mq, db):
    relay(api, db)
    await_down(api, "outbox")
    db.run("CREATE TABLE outbox (id SERIAL_KEY, payload text)")
    db.run("INSERT INTO outbox (payload) VALUES ('here')")
    await_down(api, "body")
    db.run("ALTER TABLE outbox RENAME payload TO body")
    mq.assert_holds("out", "here")
    assert status(api)["state"] == "running"


def test_a_missing_file_is_not_created(api, tmp_path):
    define(api, {"outbox": "outbox", "uri": f"sqlite:{tmp_path}/typo.db"}, {"queue": "out"})
    await_down(api, "typo.db: unable to open")
    assert not (tmp_path / "typo.db").exists()


# The inbox


def test_a_repeated_id_is_ignored(server, api, mq, db):
    db.run("CREATE TABLE inbox (id text PRIMARY KEY, body BYTES, topic text, headers text, kind text)")
    define(
        api,
        {"queue": "in"},
        inbox(db, columns={"routing_key": "topic", "headers": "headers", "type": "kind"}),
    )
    mq.publish("in", b"\0\xff", message_id="a", headers={"n": 1}, type="order")
    await_count(db, "inbox", 1)
    feed(server, ("a", b"\xfe"), ("b", b"\xfd"), ("b", b"\xfc"))
    eventually(lambda: status(api)["moved"], 4)
    rows = db.run("SELECT * FROM inbox ORDER BY id")
    assert [(id, bytes(body), key, json.loads(headers), kind) for id, body, key, headers, kind in rows] == [
        ("a", b"\0\xff", "in", {"n": 1}, "order"),
        ("b", b"\xfd", "in", {}, None),
    ]


def test_a_message_that_the_table_refuses_blocks_no_other(server, api, mq, db):
    db.run("CREATE TABLE inbox (id integer PRIMARY KEY, body text CONSTRAINT polite CHECK (body <> 'rude'))")
    mq.queue(name="in")
    bad = {7: ("7", "rude"), 20: ("twenty", "fine"), 21: (None, "fine")}
    feed(server, *(bad.get(n, (str(n), "fine")) for n in range(40)))
    define(api, {"queue": "in"}, inbox(db))
    await_count(db, "inbox", 37)
    errors = [message.headers["x-route-error"] for message in failures(api, mq, 3)]
    assert "polite" in errors[0] and "needs a message_id" in errors[2]


def test_a_body_is_not_cut_at_a_nul(server, api, mq, postgres):
    postgres.run("CREATE TABLE inbox (id text PRIMARY KEY, body text)")
    define(api, {"queue": "in"}, inbox(postgres))
    feed(server, ("a", "before\0after"))
    assert "bytea" in failures(api, mq, 1)[0].headers["x-route-error"]
    assert postgres.count("inbox") == 0


def test_an_inbox_without_a_unique_id_keeps_messages_waiting(server, api, db):
    db.run("CREATE TABLE inbox (id text, body text)")
    define(api, {"queue": "in"}, inbox(db))
    feed(server, ("a", "waits"))
    await_down(api, "ON CONFLICT")
    db.run("CREATE UNIQUE INDEX ids ON inbox (id)")
    await_count(db, "inbox", 1)


# Both


def test_names_stay_names(api, db):
    table, column = 'a"; DROP TABLE kept; --`', "b`\"' $1"
    quoted = ['"' + name.replace('"', '""') + '"' for name in (table, table + "2", column)]
    db.run("CREATE TABLE kept (id integer)")
    for name in quoted[:2]:
        db.run(f"CREATE TABLE {name} (id text PRIMARY KEY, {quoted[2]} text)")
    row = "'); DELETE FROM kept; --", "it's text"
    db.run(f"INSERT INTO {quoted[0]} VALUES (?, ?)", *row)
    schema = "public" if isinstance(db, Postgres) else "main"
    columns = {"body": column}
    define(api, outbox(db, table, columns=columns), inbox(db, f"{schema}.{table}2", columns=columns))
    await_count(db, quoted[0], 0)
    assert db.run(f"SELECT * FROM {quoted[1]}") == [row]
    assert db.count("kept") == 0


def test_both_reconnect_and_show_no_password(server, api, postgres):
    postgres.run(
        "CREATE TABLE outbox (id SERIAL_KEY, body text); CREATE TABLE inbox (id text UNIQUE, body text)"
    )
    define(api, outbox(postgres), {"queue": "in"})
    define(api, {"queue": "in"}, inbox(postgres), "back")
    postgres.add_numbers("outbox", 2)
    await_count(postgres, "inbox", 2)

    postgres.crash()
    feed(server, ("meanwhile", "x"))
    await_down(api, "PostgreSQL")
    eventually(lambda: status(api, "back")["state"], "down")
    assert PASSWORD not in status(api)["last_error"] + server.output
    postgres.start()
    postgres.add_numbers("outbox", 2)
    await_count(postgres, "inbox", 5)


def test_kills_at_random_lose_and_double_nothing(server, api, connect, db):
    total = 4000
    db.run("CREATE TABLE outbox (id SERIAL_KEY, body text)")
    db.run("CREATE TABLE inbox (id bigint PRIMARY KEY, body text)")
    define(api, outbox(db), [{"queue": "out"}, {"queue": "in"}])
    define(api, {"queue": "in"}, inbox(db), "back")
    chance = random.Random(7)
    rounds = 5
    for _ in range(rounds):
        db.add_numbers("outbox", total // rounds)
        left = db.count("outbox") - chance.randrange(1, total // rounds)
        with contextlib.closing(db.connect()) as watcher:
            while db.execute(watcher, "SELECT count(*) FROM outbox")[0][0] > max(left, 0):
                server.assert_running()
        server.kill()
        server.start()
    await_count(db, "outbox", 0)
    await_count(db, "inbox", total)
    mq = connect()
    mq.await_depth("out", total)
    ids = [int(message.props.message_id) for message in mq.consume("out", auto_ack=True).take(total)]
    assert ids == list(range(1, total + 1))


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"uri": "mysql://db/shop"}, "uri: it must begin with"),
        ({"uri": "sqlite:"}, "names no file"),
        ({"uri": f"postgresql://u:{PASSWORD}@localhost/shop?colour=red"}, "uri: it must be like"),
        ({"uri": f"postgresql://u:a@{PASSWORD}@localhost/shop"}, "percent-encoded"),
        ({"outbox": "a\0b"}, "without NUL"),
        ({"outbox": "public."}, "a schema and a table"),
        ({"columns": {"payload": "body"}}, "payload"),
        ({"mark": "a", "flag": "b"}, "not both"),
        ({"poll": "1ms"}, "poll"),
    ],
)
def test_wrong_settings_are_refused(api, sqlite, settings, cause):
    route = {"name": "r", "from": outbox(sqlite) | settings, "to": {"queue": "out"}}
    answer = api.request("POST", "definitions", json={"routes": [route]})
    assert answer.status_code == 400 and cause in answer.text and PASSWORD not in answer.text


def test_only_an_administrator_may_name_a_database(server, api, sqlite):
    api.put("users", "maker", password="secret", tags="policymaker")
    api.grant("/", "maker")
    maker = Api("maker", "secret", api.port)
    for source, sink in (outbox(sqlite), {"queue": "q"}), ({"queue": "q"}, inbox(sqlite)):
        answer = maker.request(
            "PUT", "parameters", "route", "/", "r", json={"value": {"from": source, "to": sink}}
        )
        assert answer.status_code in (401, 403) and "administrator" in answer.text
