"""The command line, the variables and the configuration file."""

import re
import subprocess

import pytest

from server import BINARY, ROOT

MANUAL = (ROOT / "docs" / "configuration.md").read_text()


def run(*arguments, **variables):
    environment = {"HOME": "/home/ann"} | variables
    return subprocess.run([BINARY, *arguments], env=environment, capture_output=True, text=True, check=False)


def effective(*flags, **variables):
    result = run("serve", "--check", *flags, **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return dict(line.split(" = ", 1) for line in result.stdout.splitlines())


def refusal(*flags, **variables):
    result = run("serve", "--check", *flags, **variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


@pytest.fixture
def config(tmp_path):
    def write(contents):
        path = tmp_path / "headrace.conf"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return f"--config={path}"

    return write


def test_commands():
    assert re.fullmatch(r"headrace \d+\.\d+\.\d+\n", run("version").stdout)
    assert run("--version").stdout == run("version").stdout
    assert "serve" in run("help").stdout
    assert run("help", "serve").stdout == run("serve", "--help").stdout
    assert run().returncode == 2
    assert run("srve").returncode == 2
    assert "did you mean 'serve'" in run("srve").stderr


def test_the_manual_and_the_help_list_the_same_settings_and_defaults():
    helped = dict(re.findall(r"--([a-z-]+) [A-Z]+\n.*\[(.*)\]\n", run("serve", "--help").stdout))
    documented = dict(re.findall(r"^\| `([a-z-]+)` \| (.*?) \|", MANUAL, re.MULTILINE))
    assert list(documented) == list(helped) == list(effective())
    for name, default in documented.items():
        if default.startswith("`"):
            assert default == f"`{helped[name]}`", name


def test_the_example_in_the_manual_works(config):
    settings = effective(config(re.search(r"```ini\n(.*?)```", MANUAL, re.DOTALL)[1]))
    assert (settings["listen"], settings["memory-limit"]) == ("10.0.0.5, ::1", "2GiB")


def test_what_check_prints_is_a_configuration_file(config):
    flags = ("--data-dir", "/srv/a #1", "--listen", "::1,0.0.0.0", "--memory-limit", "1GB")
    assert effective(config(run("serve", "--check", *flags).stdout)) == effective(*flags)


def test_a_flag_beats_a_variable_which_beats_the_file(config):
    file = config("max-queues = 1\nmax-exchanges = 1\nmax-bindings = 1\nlisten = 10.0.0.1\n")
    settings = effective(
        file,
        "--max-bindings=3",
        HEADRACE_MAX_EXCHANGES="2",
        HEADRACE_MAX_BINDINGS="2",
        HEADRACE_LISTEN="10.0.0.2",
    )
    assert [settings[f"max-{things}"] for things in ("queues", "exchanges", "bindings")] == ["1", "2", "3"]
    assert settings["listen"] == "10.0.0.2"


def test_a_variable_can_name_the_file(config):
    path = config("max-queues = 7").removeprefix("--config=")
    assert effective(HEADRACE_CONFIG=path)["max-queues"] == "7"


def test_the_data_directory_follows_xdg():
    assert effective()["data-dir"] == "/home/ann/.local/share/headrace"
    assert effective(XDG_DATA_HOME="/data")["data-dir"] == "/data/headrace"
    assert effective(XDG_DATA_HOME="")["data-dir"] == "/home/ann/.local/share/headrace"
    assert "--data-dir" in refusal(HOME="")


def test_addresses_add_up_without_repeats():
    assert effective("--listen", "[0::1], 10.0.0.1", "--listen", "::1")["listen"] == "::1, 10.0.0.1"


def test_the_cache_shrinks_with_the_memory_limit():
    assert effective("--memory-limit", "8MiB")["cache-size"] == "2MiB"


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("segment-size", "65536", "64KiB"),
        ("segment-size", "1.5 mib", "1536KiB"),
        ("segment-size", "2Mi", "2MiB"),
        ("segment-size", "1MB", "1000000B"),
        ("handshake-timeout", "0.25s", "250ms"),
        ("heartbeat", "2m", "120s"),
        ("heartbeat", "0", "0"),
        ("log-level", "DEBUG", "debug"),
    ],
)
def test_values_take_units(name, typed, meant):
    assert effective(f"--{name}", typed)[name] == meant


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--data-dri", "x"], "unknown flag --data-dri; the nearest is --data-dir"),
        (["--data-dir"], "--data-dir needs a value"),
        (["--data-dir", "--check"], "--data-dir needs a value"),
        (["--data-dir=~/x"], "write the whole path"),
        (["here"], "unexpected 'here'"),
        (["--heartbeat", "60"], "--heartbeat must be a duration with its unit"),
        (["--heartbeat", "1500ms"], "multiple of 1s"),
        (["--memory-limit", "512M"], "--memory-limit must be a size"),
        (["--max-message-size", "2GiB"], "must be from 1B to 1GiB"),
        (["--max-message-size", f"{2**64 + 1}"], "must be from 1B to 1GiB"),
        (["--log-file-size", "1KiB"], "must be from 64KiB"),
        (["--max-queues", "-1"], "must be a whole number"),
        (["--max-queues", "10.000"], "must be a whole number"),
        (["--max-queues", "1\n2"], "must be a whole number"),
        (["--listen", "10.0.0.1:5672"], "with no port"),
        (["--listen", ",".join(f"10.0.0.{n}" for n in range(17))], "at most 16"),
        (["--port-offset", "60000"], "past the last port"),
        (["--memory-limit=1GiB", "--cache-size=1GiB"], "at most half of memory-limit"),
        (["--config", "/missing.conf"], "/missing.conf: No such file"),
    ],
)
def test_a_bad_flag_is_named(flags, words):
    assert words in refusal(*flags)


def test_a_bad_variable_is_named():
    assert "did you mean HEADRACE_DATA_DIR?" in refusal(HEADRACE_DATADIR="/x")
    assert "HEADRACE_HEARTBEAT must be" in refusal(HEADRACE_HEARTBEAT="often")


def test_variables_of_other_programs_do_no_harm():
    others = {
        "HEADRACE": "build/headrace",
        "HEADRACE_URL": "http://localhost",
        "HEADRACE_SERVICE_HOST": "10.0.0.1",
        "HEADRACE_PORT": "tcp://10.0.0.1:5672",
        "HEADRACE_AMQP_PORT": "tcp://10.0.0.1:5672",
        "HEADRACE_PORT_5672_TCP_PORT": "5672",
        "HEADRACE_HEARTBEAT": "",
    }
    assert effective(**others) == effective()
    result = run("serve", "--check", HEADRACE_COLOUR="blue")
    assert result.returncode == 0
    assert "HEADRACE_COLOUR is not a setting" in result.stderr


@pytest.mark.parametrize(
    "contents",
    [
        "\ufeffdata-dir = /a b\r\nheartbeat = 5s\r\n",
        "data-dir=/a b\rheartbeat=5s",
        "\n# one\n; two\n  DATA_DIR =\t/a b  \n\n    Heartbeat: 5 s\n",
        "data-dir = \"/a b\" # here\nheartbeat = '5s'\n",
        "data-dir = /a b ; here\nheartbeat = 5s\t# often\n",
        f"# {'long ' * 100}\ndata-dir = /a b\nheartbeat = {' ' * 300}5s\n",
    ],
)
def test_a_file_as_people_save_it(config, contents):
    assert effective(config(contents)) == effective("--data-dir", "/a b", "--heartbeat", "5s")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("\r\n\r\nhartbeat = 5s", ":3: unknown setting 'hartbeat'; the nearest is 'heartbeat'"),
        ("heartbeat = soon\nlisten = ::1", ":1: heartbeat must be a duration"),
        ("heartbeat = # none", ":1: heartbeat needs a value"),
        ("heartbeat = 5s\nheartbeat = 6s", ":2: heartbeat is set twice"),
        ("heartbeat 5s\nlisten = ::1\n", ":1: expected 'name = value'"),
        ('data-dir = "/a', ":1: a value that begins with a quote"),
        ("data-dir = \u00a0/a", ":1: the value has a no-break space"),
        ("[broker]\nheartbeat = 5s", ":2: 'heartbeat' is under [broker]"),
        pytest.param("\ndata-dir = " + "x" * 9000, ":2: the line is longer", id="long line"),
        pytest.param("\n" * (2**20 + 1), " is larger than", id="large file"),
        ("heartbeat = 5s".encode("utf-16"), " is UTF-16"),
    ],
)
def test_a_bad_file_is_named_with_line_and_cause(config, contents, words):
    assert f"headrace.conf{words}" in refusal(config(contents))
