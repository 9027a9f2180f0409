"""A real etcd and three real nodes."""

import contextlib
import json
import shutil
import signal
import subprocess

import requests

from amqp_support import Api, eventually
from server import BINARY, HOST, PATIENCE, Server, clean_environment, listening

SECRET = "what only the nodes of a test know"


class ThisHost:
    """Where a process runs. tests/system/hosts.py makes others."""

    address = HOST

    def entered(self):
        return contextlib.nullcontext()


class Etcd:
    def __init__(self, folder, offset, host=ThisHost()):
        self.folder, self.port, self.host = folder, 2379 + offset, host
        self.url = f"http://{host.address}:{self.port}"
        self.process = None

    def start(self, *flags):
        peers = f"http://{HOST}:{self.port + 1}"
        urls = self.url if self.host.address == HOST else f"{self.url},http://{HOST}:{self.port}"
        command = (
            ["etcd", "--data-dir", self.folder, "--heartbeat-interval", "10", "--election-timeout", "100"]
            + ["--listen-client-urls", urls, "--advertise-client-urls", self.url]
            + ["--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers]
            + ["--initial-cluster", f"default={peers}", *flags]
        )
        with self.host.entered():
            self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            eventually(lambda: listening(self.port), timeout=PATIENCE)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)

    def empty(self):
        self.kill()
        shutil.rmtree(self.folder)
        self.start()


class Node(Server):
    """`flags` and `environment` go with every start."""

    def __init__(self, data, offset, name, flags, host=ThisHost()):
        super().__init__(data, offset)
        self.name, self.flags, self.host = name, list(flags), host
        self.environment = {"HEADRACE_CLUSTER_SECRET": SECRET}
        self.api = Api(port=15672 + offset)

    def launch(self, *flags, env=None, **options):
        flags = "--node", self.name, *self.flags, *flags
        with self.host.entered():
            super().launch(*flags, env=self.environment | (env or {}), **options)

    def start(self, *flags, **options):
        with self.host.entered():
            super().start(*flags, **options)
            eventually(lambda: listening(self.api.port))
        return self

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)

    def wipe(self):
        self.kill()
        shutil.rmtree(self.data)

    def fetch(self, path):
        """The status and the text of an answer."""
        with self.host.entered(), requests.Session() as http:
            http.trust_env = False
            answer = http.get(f"http://{HOST}:{self.api.port}{path}", auth=self.api.auth, timeout=PATIENCE)
        return answer.status_code, answer.text

    def view(self):
        """What it says of the cluster; nothing while it cannot."""
        self.assert_running()
        with contextlib.suppress(requests.ConnectionError):
            status, text = self.fetch("/api/cluster")
            if status == 200:
                return json.loads(text)
        return {"leader": None, "in_sync": [], "problem": "no answer"}

    def await_unready(self, words):
        eventually(
            lambda: (answer := self.fetch("/readyz"))[0] == 503 and words in answer[1], timeout=PATIENCE
        )

    def await_output(self, words):
        eventually(lambda: words in self.output or self.output, True, timeout=PATIENCE)

    def command(self, *arguments):
        environment = clean_environment() | {"HEADRACE_URL": f"http://{HOST}:{self.api.port}"}
        with self.host.entered():
            return subprocess.run(
                [BINARY, "cluster", *arguments], env=environment, capture_output=True, text=True
            )

    def found(self, how="init"):
        return self.command(how, "--data-dir", self.data, "--node", self.name, *self.flags)


class Cluster:
    """Takes five offsets: one for each node, and the last two for etcd's ports."""

    def __init__(self, folder, offsets, *flags, hosts=(ThisHost(),) * 4):
        self.etcd = Etcd(folder / "etcd", offsets[3], hosts[3])
        self.nodes = [
            Node(folder / name, offset, name, ["--etcd", self.etcd.url, *flags], host)
            for name, offset, host in zip("abc", offsets, hosts)
        ]

    def start(self):
        if not self.etcd.process:
            self.etcd.start()
        founding = self.nodes[0].found()
        assert founding.returncode == 0, founding.stderr
        for node in self.nodes:
            node.start()
        self.settle()
        return self

    def settle(self, nodes=None):
        """Waits until these nodes agree that just they are in sync. Returns them, the leader first."""
        nodes = nodes or self.nodes
        names = sorted(node.name for node in nodes)

        def agreed_leader():
            views = [node.view() for node in nodes]
            whole = all(view["in_sync"] == names and not view["problem"] for view in views)
            return whole and len({view["leader"] for view in views}) == 1 and views[0]["leader"]

        try:
            leader = eventually(agreed_leader, timeout=PATIENCE)
        except AssertionError as failure:
            raise AssertionError("\n".join(f"{node.name}:\n{node.output}" for node in nodes)) from failure
        return sorted(nodes, key=lambda node: node.name != leader)

    def close(self):
        with contextlib.ExitStack() as stack:
            stack.callback(self.etcd.kill)
            for node in self.nodes:
                stack.callback(node.close)
                if node.process:
                    node.wake()
