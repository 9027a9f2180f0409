"""Starting and stopping."""

import ctypes
import signal
import socket
import stat

import pytest
from pika import spec

from amqp_support import eventually
from server import HOST, listening
from traffic import Load, depth, drain

CONNECTION_FORCED = 320


def one_line(output):
    assert output.count("\n") == 1, output
    return output


def obey_permissions():
    """Keeps a child of root from overriding file permissions. For other users it does nothing."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


def test_it_says_where_it_listens_and_where_its_data_is(server):
    server.start()
    eventually(lambda: f"{HOST}:{server.port}" in server.output and str(server.data) in server.output)


def test_a_missing_data_directory_is_made_with_its_parents_and_is_private(new_server, tmp_path):
    server = new_server(tmp_path / "a b" / "c").start()
    assert stat.S_IMODE(server.data.stat().st_mode) == 0o700


def test_the_port_opens_only_after_recovery(server, disk):
    server.start().kill()
    disk.begin("hang")
    server.launch(env=disk.environment)
    eventually(lambda: disk.syncs)
    assert not listening(server.port)
    disk.end("hang")
    eventually(lambda: listening(server.port))


def test_a_directory_in_use_is_refused_and_its_broker_goes_on(server, new_server, connect):
    server.start()
    message = one_line(new_server(server.data).refusal())
    assert str(server.data) in message and f"process {server.process.pid}" in message
    mq = connect()
    mq.publish(mq.queue("quorum"), "confirmed")


@pytest.mark.parametrize("used", [False, True], ids=["empty", "used"])
def test_an_unwritable_directory_is_refused(server, used):
    server.start().stop() if used else server.data.mkdir()
    server.data.chmod(0o500)
    message = one_line(server.refusal(preexec_fn=obey_permissions))
    assert str(server.data) in message and "Permission denied" in message
    server.data.chmod(0o700)


def test_a_file_in_place_of_the_directory_is_refused(server):
    server.data.write_text("mine")
    assert str(server.data) in one_line(server.refusal())
    assert server.data.read_text() == "mine"


def test_a_newer_format_is_refused_and_left_alone(server):
    server.start().stop()
    (server.data / "format").write_text("headrace data format 999\n")
    before = server.data_files()
    message = one_line(server.refusal())
    assert str(server.data) in message and "999" in message and "newer" in message
    assert server.data_files() == before


def test_a_port_in_use_is_refused(server):
    with socket.create_server((HOST, server.port)):
        message = one_line(server.refusal())
    assert str(server.port) in message and "in use" in message


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_stopping_closes_clients_politely(server, connect, number):
    server.start()
    wire = connect().wire()
    server.process.send_signal(number)
    assert wire.expect(spec.Connection.Close).reply_code == CONNECTION_FORCED
    wire.send(spec.Connection.CloseOk(), channel=0)
    assert wire.read_frame() is None
    assert server.wait() == 0


def test_stopping_does_not_wait_for_clients_that_say_nothing_or_read_nothing(server, connect):
    server.start()
    mq = connect()
    queue = mq.queue()
    mq.publish(queue, *[bytes(1_000_000)] * 30)
    mq.socket()
    mq.socket().greet()
    mq.wire().send(spec.Basic.Consume(queue=queue))
    eventually(lambda: mq.status(queue).message_count < 30)
    server.stop()


def test_stopping_under_load_keeps_all_that_was_confirmed(server, connect):
    server.start()
    connect().queue("quorum", name="load-0")
    load = Load(server, "--type quorum --consumers 0 --window 1000")
    eventually(lambda: depth(server, "load-0") > 10_000)
    server.stop()
    confirmed = load.outcome()["confirmed"]
    server.start()
    back = drain(server, "load", "--type quorum")
    assert back.start == 0 and back.stop >= confirmed > 0
