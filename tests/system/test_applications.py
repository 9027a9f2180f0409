"""Programs on other people's client libraries. They are in tests/clients, and `make deps` installs those."""

import subprocess

import pytest

from server import HOST, ROOT

CLIENTS = ROOT / "tests/clients"
JARS = ":".join(f"/usr/share/java/{name}.jar" for name in ("amqp-client", "slf4j-api", "slf4j-nop"))


@pytest.mark.parametrize("program", ["amqplib.js", "nest.js"])
def test_program_for_node_runs(server, program):
    command = ["node", CLIENTS / program, f"amqp://{HOST}:{server.start().port}", "sums"]
    assert subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout == "ok\n"


def test_java_client_runs_and_recovers_from_a_restart(server):
    command = ["java", "-cp", JARS, CLIENTS / "JavaClient.java", f"amqp://{HOST}:{server.start().port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout.readline() == "before 12.50\n"
            server.kill()
            server.start()
            assert program.stdout.read().splitlines() == ["recovered", "after 12.50", "committed"]
        finally:
            program.kill()
