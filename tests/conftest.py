import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("payers", "server", "traffic")
pytest.register_assert_rewrite(*(path.stem for path in Path(__file__).parent.glob("support/*_support.py")))


def pytest_addoption(parser):
    parser.addoption("--follower", action="store_true", help="run the conformance tests through a follower")
    parser.addoption("--cuts", type=int, default=3, help="power cuts for each kind of queue")
    parser.addoption("--runs", type=int, default=200, help="workflow runs under which the broker is killed")
    parser.addoption("--soak", type=int, default=6, help="seconds for which every protocol is kept busy")


@pytest.fixture
def tmp_path(tmp_path):
    """pytest would keep them all, and each broker prepares 100 MiB of log."""
    yield tmp_path
    shutil.rmtree(tmp_path)
