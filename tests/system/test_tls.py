"""TLS on every listener: certificates of both sides, reloading, and clients that get it wrong."""

import http.client
import random
import shutil
import signal
import socket
import ssl
import subprocess

import pika
import pytest

import mqtt_support as mqtt
from certificates import Authority
from listeners import SUBPROTOCOLS, TALKS, Amqp, Mqtt, until_closed
from server import HOST, PATIENCE, listening


def common_name(stream):
    return stream.getpeercert()["subject"][0][0][1]


@pytest.mark.parametrize("protocol", TALKS)
def test_messages_of_any_size_pass_in_both_versions(listeners, protocol):
    listeners.start()
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        context = listeners.authority.client()
        context.minimum_version = context.maximum_version = version
        for size in (1, 16384, 6_000_000):
            talk = TALKS[protocol](listeners.connect(f"{protocol}s", context=context))
            body = random.Random(size).randbytes(size)
            assert talk.log_in() and talk.echo(body) == body


def test_https(listeners):
    listeners.start()
    client = http.client.HTTPSConnection(HOST, listeners.port("https"), context=listeners.authority.client())
    for _ in range(2):
        client.request("GET", "/nowhere")
        response = client.getresponse()
        assert response.status == 404 and b"/nowhere" in response.read()


def test_a_consumer_that_reads_late_gets_everything_in_order(listeners):
    listeners.start()
    secure = pika.SSLOptions(listeners.authority.client(), "localhost")
    consumer = pika.BlockingConnection(
        pika.ConnectionParameters(HOST, listeners.port("amqps"), ssl_options=secure)
    )
    inbox = consumer.channel()
    inbox.queue_declare("late")
    deliveries = inbox.consume("late", auto_ack=True, inactivity_timeout=0)
    assert next(deliveries)[0] is None
    outbox = listeners.server.connect().channel()
    bodies = [bytes([n]) * 100_000 for n in range(200)]
    for body in bodies:
        outbox.basic_publish("", "late", body)
    assert outbox.queue_declare("late").method.message_count > 0
    arrived = (body for method, _, body in deliveries if method)
    assert all(next(arrived) == body for body in bodies)


def test_what_comes_just_before_the_goodbye_is_handled(listeners):
    watcher = Mqtt(listeners.start().connect("mqtt"))
    assert watcher.log_in() and watcher.call(mqtt.subscribe_packet(mqtt.V311, [("last", 0)])).codes == [0]
    stream = listeners.connect("mqtts")
    stream.sendall(mqtt.connect_packet("", mqtt.V311) + mqtt.publish_packet(mqtt.V311, "last", "words"))
    stream.setblocking(False)
    with pytest.raises(ssl.SSLError):
        stream.unwrap()  # says goodbye, and does not wait for the broker's
    assert watcher.call(b"").payload == b"words"


@pytest.mark.parametrize("listener", ["mqtt", "mqtts"])
def test_mosquitto_clients(listeners, listener):
    flags = ["-p", str(listeners.start().port(listener)), "-t", "sensors/1"]
    if listener == "mqtts":
        flags += ["--cafile", listeners.authority.file]
    subprocess.run(["mosquitto_pub", *flags, "-r", "-m", "ready"], check=True, timeout=PATIENCE)
    command = ["mosquitto_sub", *flags, "-C", "2", "-W", str(PATIENCE)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber:
        assert subscriber.stdout.readline() == "ready\n"
        subprocess.run(["mosquitto_pub", *flags, "-m", "21.5"], check=True, timeout=PATIENCE)
        assert subscriber.stdout.read() == "21.5\n"
    assert subscriber.returncode == 0


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_versions_before_1_2_are_refused(listeners):
    context = listeners.start().authority.client()
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        listeners.connect("amqps", context=context)
    listeners.await_log("the TLS handshake failed: unsupported protocol")


def test_a_client_that_does_not_trust_the_broker_is_logged(listeners, tmp_path):
    with pytest.raises(ssl.SSLCertVerificationError):
        listeners.start().connect("amqps", context=Authority(tmp_path, "other").client())
    listeners.await_log("the TLS handshake failed: tlsv1 alert unknown ca")


def test_a_handshake_that_stalls_is_timed_out(listeners):
    listeners.start("--handshake-timeout", "200ms")
    listeners.moved |= {"amqp": 5671, "http": 15671}  # so that connect does no TLS
    for name in ("amqp", "http"):
        assert until_closed(listeners.connect(name, b"\x16\x03\x01")) == b""


def test_sighup_changes_the_certificate_and_drops_nobody(listeners):
    old = Amqp(listeners.start().connect("amqps"))
    assert old.log_in()
    certificate, key = listeners.authority.issue("renewed")
    shutil.copy(certificate, listeners.certificate)
    listeners.server.process.send_signal(signal.SIGHUP)
    listeners.await_log("the old certificate stays in use: cannot use --tls-key")
    assert common_name(listeners.connect("https")) == "localhost"

    shutil.copy(key, listeners.key)
    listeners.server.process.send_signal(signal.SIGHUP)
    listeners.await_log("reloaded the certificate")
    assert common_name(listeners.connect("amqps")) == common_name(listeners.connect("https")) == "renewed"
    assert old.echo(b"still here") == b"still here"


def test_without_a_certificate_the_ports_are_shut_and_sighup_is_harmless(listeners):
    server = listeners.server.start()
    server.process.send_signal(signal.SIGHUP)
    listeners.await_log("SIGHUP reloads certificates, and there are none")
    assert not any(listening(listeners.port(name)) for name in ("amqps", "mqtts", "https"))


def test_files_as_people_save_them(listeners, tmp_path):
    both = tmp_path / "both.pem"
    text = listeners.key.read_text() + "\nsubject=localhost\n" + listeners.certificate.read_text()
    both.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    listeners.certificate = listeners.key = both
    assert Amqp(listeners.start().connect("amqps")).log_in()


def test_unusable_files_are_named(listeners, tmp_path):
    good = {"cert": listeners.certificate, "key": listeners.key}
    locked = dict(zip(good, listeners.authority.issue("locked", passphrase=b"secret")))
    for files, words in [
        (good | {"cert": tmp_path / "missing"}, "missing: No such file"),
        (good | {"cert": listeners.key}, "cannot use --tls-cert"),
        (good | {"key": listeners.authority.issue("another")[1]}, "key values mismatch"),
        (locked, "without a passphrase"),
        (good | {"client-ca": listeners.key}, "cannot use --tls-client-ca"),
        ({"cert": listeners.certificate}, "needs both tls-cert and tls-key"),
    ]:
        flags = [f"--tls-{name}={path}" for name, path in files.items()]
        assert words in listeners.server.refusal(*flags) and words in listeners.server.refusal(
            *flags, "--check"
        )


class TestClientCertificates:
    @pytest.fixture(autouse=True)
    def started(self, listeners):
        listeners.start("--tls-client-ca", listeners.authority.file)

    def test_one_is_optional(self, listeners):
        assert Amqp(listeners.connect("amqps")).log_in()
        assert not Amqp(listeners.connect("amqps")).log_in(password=False)
        listeners.await_log("EXTERNAL needs a client certificate")

    @pytest.mark.parametrize("protocol", TALKS)
    def test_its_name_is_the_user(self, listeners, protocol):
        for name in ("guest", "nobody"):
            context = listeners.authority.client(listeners.authority.issue(name))
            for stream in (
                listeners.connect(f"{protocol}s", context=context),
                listeners.websocket(SUBPROTOCOLS[protocol], name="https", context=context),
            ):
                assert TALKS[protocol](stream).log_in(password=False) == (name == "guest")
        listeners.await_log("'nobody'")

    def test_pika_finds_external_on_offer(self, listeners):
        secure = pika.SSLOptions(listeners.authority.client(listeners.authority.issue("guest")), "localhost")
        credentials = pika.credentials.ExternalCredentials()
        where = pika.ConnectionParameters(HOST, listeners.port("amqps"), "/", credentials, ssl_options=secure)
        with pika.BlockingConnection(where) as connection:
            assert connection.channel().queue_declare("certified").method.queue == "certified"

    def test_a_resumed_session_keeps_its_name(self, listeners):
        context = listeners.authority.client(listeners.authority.issue("guest"))
        first = listeners.connect("amqps", context=context)
        assert Amqp(first).log_in(password=False)
        plain = socket.create_connection(first.getpeername(), PATIENCE)
        second = context.wrap_socket(plain, server_hostname="localhost", session=first.session)
        assert second.session_reused and Amqp(second).log_in(password=False)

    def test_one_that_is_expired_or_from_a_stranger_is_refused(self, listeners, tmp_path):
        for identity, cause in [
            (listeners.authority.issue("guest", days=-1), "certificate has expired"),
            (Authority(tmp_path, "other").issue("guest"), "unable to get local issuer certificate"),
        ]:
            with pytest.raises(OSError):
                Amqp(listeners.connect("amqps", context=listeners.authority.client(identity))).log_in()
            listeners.await_log(f"its certificate is refused: {cause}")
