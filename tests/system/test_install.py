"""What `cmake --install` puts in place, and what systemd needs."""

import re
import socket
import subprocess

import pytest

from commands import Commands
from server import BINARY, PATIENCE


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", BINARY.parent, "--prefix", folder], check=True)
    return folder


def test_the_packaged_configuration_has_every_setting_and_no_guest(prefix, server, tmp_path):
    text = (prefix / "share/doc/headrace/examples/headrace.conf").read_text()
    settings = re.findall(r"^([a-z-]+) = ", Commands(server)("serve", "--check"), re.MULTILINE)
    assert settings and set(settings) <= set(re.findall(r"^#([a-z-]+) =", text, re.MULTILINE))
    config, password = tmp_path / "headrace.conf", tmp_path / "password"
    password.write_text("secret\n")
    config.write_text(text.replace("/etc/headrace/admin-password", str(password)))
    headrace = Commands(server.start("--config", config))
    assert "login refused" in headrace.refusal("queue", "list")
    headrace("queue", "list", "--url", headrace.url.replace("//", "//admin:secret@"))


def test_the_man_page_has_every_command(prefix, server):
    commands = re.findall(r"^  ([a-z-]+(?: [a-z-]+)?)  ", Commands(server)("help"), re.MULTILINE)
    page = (prefix / "share/man/man1/headrace.1").read_text()
    assert commands and re.findall(r"^\.SS (.*)", page, re.MULTILINE) == commands


@pytest.mark.parametrize(
    "typed, offered", [("queue pu", "purge"), ("serve --data", "--data-dir"), ("redr", "redrive")]
)
def test_completion_offers_commands_and_flags(prefix, typed, offered):
    script = f"""source {prefix}/share/bash-completion/completions/headrace
        COMP_WORDS=(headrace {typed}); COMP_CWORD={len(typed.split())}
        _headrace {prefix}/bin/headrace; echo "${{COMPREPLY[@]}}" """
    assert subprocess.run(["bash", "-c", script], stdout=subprocess.PIPE, text=True).stdout == offered + "\n"


def test_systemd_is_told_once_the_ports_are_open(server):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(f"\0headrace-{server.port}")
        supervisor.settimeout(PATIENCE)
        server.launch(env={"NOTIFY_SOCKET": f"@headrace-{server.port}"})
        assert supervisor.recv(100) == b"READY=1"
    server.connect().close()
