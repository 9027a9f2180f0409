"""Hosts in network namespaces, which reach each other through a router that can drop their packets."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None)


def can_make_hosts():
    return subprocess.run(["unshare", "--net", "true"], stderr=subprocess.DEVNULL).returncode == 0


class Host:
    def __init__(self, address):
        self.address = address
        with self._returning():
            assert LIBC.unshare(CLONE_NEWNET) == 0
            self.namespace = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.ip("link set lo up")

    @contextlib.contextmanager
    def _returning(self):
        with open("/proc/thread-self/ns/net") as before:
            try:
                yield
            finally:
                assert LIBC.setns(before.fileno(), CLONE_NEWNET) == 0

    @contextlib.contextmanager
    def entered(self):
        """The sockets and processes that this thread makes meanwhile are on this host."""
        with self._returning():
            assert LIBC.setns(self.namespace, CLONE_NEWNET) == 0
            yield

    def ip(self, command):
        with self.entered():
            subprocess.run(["ip", *command.split()], check=True)

    def is_dialling(self, other):
        with self.entered():
            return bool(subprocess.check_output(["ss", "-Htn", "state", "syn-sent", "dst", other.address]))


class Network:
    def __init__(self, count):
        self.router = Host(None)
        with self.router.entered():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        self.hosts = [self._add(number) for number in range(count)]
        self.rules = []

    def _add(self, number):
        host = Host(f"10.77.{number}.2")
        there = f"/proc/{os.getpid()}/fd/{host.namespace}"
        self.router.ip(f"link add to{number} type veth peer name wire netns {there}")
        self.router.ip(f"address add 10.77.{number}.1/24 dev to{number}")
        self.router.ip(f"link set to{number} up")
        host.ip(f"address add {host.address}/24 dev wire")
        host.ip("link set wire up")
        host.ip(f"route add 10.77.0.0/16 via 10.77.{number}.1")
        return host

    def drop(self, sender, receiver, port=None):
        only = f"ipproto tcp dport {port}" if port else ""
        self.rules.append(f"from {sender.address} to {receiver.address} {only} blackhole")
        self.router.ip(f"rule add {self.rules[-1]}")

    def heal(self):
        while self.rules:
            self.router.ip(f"rule del {self.rules.pop()}")

    def close(self):
        for host in self.router, *self.hosts:
            os.close(host.namespace)
