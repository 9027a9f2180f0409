"""A broker with every listener, and just enough of each protocol to log in and echo on any stream."""

import socket
import time

import pika.frame
import pika.spec
import websocket

import mqtt_support as mqtt
from certificates import Authority
from server import HOST, PATIENCE

USUAL_PORTS = {
    "amqp": 5672,
    "amqps": 5671,
    "mqtt": 1883,
    "mqtts": 8883,
    "stomp": 61613,
    "stomps": 61614,
    "http": 15672,
    "https": 15671,
}


class Listeners:
    """Ports for TLS are one away from the plain ones, so the offsets beside the server's must be unused."""

    def __init__(self, server, folder):
        self.server, self.authority = server, Authority(folder)
        self.certificate, self.key = self.authority.issue("localhost")
        self.moved = {
            name: port - 40000 for name, port in USUAL_PORTS.items() if port + server.offset > 65535
        }

    def start(self, *flags, **options):
        moves = [f"--{name}-port={port}" for name, port in self.moved.items()]
        self.server.start("--tls-cert", self.certificate, "--tls-key", self.key, *moves, *flags, **options)
        self.await_log("listening for HTTP")
        return self

    def port(self, name):
        return (USUAL_PORTS | self.moved)[name] + self.server.offset

    def connect(self, name, first=b"", context=None):
        """Sends `first`, and then begins TLS if the listener has it."""
        stream = socket.create_connection((HOST, self.port(name)), PATIENCE)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.sendall(first)
        if not name.endswith("s"):
            return stream
        return (context or self.authority.client()).wrap_socket(stream, server_hostname="localhost")

    def websocket(self, *subprotocols, path="/ws", name="http", first=b"", context=None, **options):
        options.setdefault("suppress_origin", "origin" not in options)
        stream = self.connect(name, first, context)
        url = f"ws://{HOST}:{self.port(name)}{path}"
        return websocket.create_connection(
            url,
            PATIENCE,
            WebSocket,
            socket=stream,
            subprotocols=subprotocols,
            skip_utf8_validation=True,
            **options,
        )

    def await_log(self, words):
        deadline = time.monotonic() + PATIENCE
        while words not in self.server.output:
            assert time.monotonic() < deadline, f"the log lacks {words!r}:\n{self.server.output}"
            time.sleep(0.005)


class WebSocket(websocket.WebSocket):
    def sendall(self, data):
        self.send_binary(data)


class Talk:
    def __init__(self, stream):
        self.stream, self.buffer = stream, b""

    def more(self):
        if isinstance(self.stream, WebSocket):
            opcode, data = self.stream.recv_data()
            data = b"" if opcode == websocket.ABNF.OPCODE_CLOSE else data
        else:
            data = self.stream.recv(1 << 20)
        if not data:
            raise ConnectionError("the broker closed the connection")
        self.buffer += data

    def take(self, count):
        while len(self.buffer) < count:
            self.more()
        taken, self.buffer = self.buffer[:count], self.buffer[count:]
        return taken


class Amqp(Talk):
    def send(self, channel, method):
        self.stream.sendall(pika.frame.Method(channel, method).marshal())

    def read(self):
        head = self.take(7)
        return pika.frame.decode_frame(head + self.take(int.from_bytes(head[3:]) + 1))[1]

    def call(self, channel, method):
        self.send(channel, method)
        return self.read().method

    def log_in(self, password=True):
        self.stream.sendall(b"AMQP\0\0\x09\x01")
        self.read()
        login = ("PLAIN", "\0guest\0guest") if password else ("EXTERNAL", "")
        properties = {"capabilities": {"authentication_failure_close": True}}
        tune = self.call(0, pika.spec.Connection.StartOk(properties, *login))
        if isinstance(tune, pika.spec.Connection.Close):
            return False
        self.send(0, pika.spec.Connection.TuneOk(0, tune.frame_max, 0))
        self.call(0, pika.spec.Connection.Open("/"))
        return isinstance(self.call(1, pika.spec.Channel.Open()), pika.spec.Channel.OpenOk)

    def echo(self, body):
        queue = self.call(1, pika.spec.Queue.Declare(exclusive=True)).queue
        self.call(1, pika.spec.Basic.Consume(queue=queue, no_ack=True))
        self.send(1, pika.spec.Basic.Publish(routing_key=queue))
        frames = [pika.frame.Header(1, len(body), pika.spec.BasicProperties())]
        frames += [pika.frame.Body(1, body[start : start + 100000]) for start in range(0, len(body), 100000)]
        self.stream.sendall(b"".join(frame.marshal() for frame in frames))
        self.read()
        size, echoed = self.read().body_size, b""
        while len(echoed) < size:
            echoed += self.read().fragment
        return echoed


class Mqtt(Talk):
    def varint(self):
        byte = self.take(1)[0]
        return byte if byte < 128 else byte & 127 | self.varint() << 7

    def call(self, packet):
        self.stream.sendall(packet)
        return mqtt.decode(mqtt.V311, self.take(1)[0], self.take(self.varint()))

    def log_in(self, password=True):
        login = mqtt.string("guest") * 2 if password else b""
        head = mqtt.string("MQTT") + bytes([mqtt.V311, 0xC2 if password else 0x02, 0, 0])
        return self.call(mqtt.packet(mqtt.CONNECT, head + mqtt.string("") + login)).reason == 0

    def echo(self, body):
        topic = f"echo/{id(self)}"
        self.call(mqtt.subscribe_packet(mqtt.V311, [(topic, 0)]))
        return self.call(mqtt.publish_packet(mqtt.V311, topic, body)).payload


class Stomp(Talk):
    def send(self, command, body=b"", **headers):
        lines = [command, *(f"{name.replace('_', '-')}:{value}" for name, value in headers.items()), "", ""]
        self.stream.sendall("\n".join(lines).encode() + body + b"\0")

    def read(self):
        while b"\n\n" not in self.buffer.lstrip(b"\n"):
            self.more()
        head, _, self.buffer = self.buffer.lstrip(b"\n").partition(b"\n\n")
        command, *lines = head.decode().split("\n")
        length = dict(line.split(":", 1) for line in lines).get("content-length")
        return command, self.take((int(length) if length else self.buffer.index(b"\0")) + 1)[:-1]

    def log_in(self, password=True, **headers):
        login = {"login": "guest", "passcode": "guest"} if password else {}
        self.send("CONNECT", accept_version="1.2", **login, **headers)
        return self.read()[0] == "CONNECTED"

    def echo(self, body):
        topic = f"/topic/echo.{id(self)}"
        self.send("SUBSCRIBE", id=topic, destination=topic)
        self.send("SEND", body, destination=topic, content_length=len(body))
        return self.read()[1]


TALKS = {"amqp": Amqp, "mqtt": Mqtt, "stomp": Stomp}
SUBPROTOCOLS = {"amqp": "amqp", "mqtt": "mqtt", "stomp": "v12.stomp"}


def until_closed(stream):
    """All that comes until the broker closes a socket."""
    data = b""
    try:
        while chunk := stream.recv(1 << 16):
            data += chunk
    except ConnectionResetError:
        pass
    return data
