"""A data directory that an earlier version wrote opens, with all that was in it."""

import pytest

import sample
from commands import Commands


@pytest.mark.parametrize("kind", sample.ARCHIVES)
def test_the_sample_opens(server, kind):
    flags = sample.unpack(kind, server.data)
    assert {"checkpoint", "log", "segment"} <= {path.name.split("-")[0] for path in server.data.iterdir()}
    assert "is sound" in Commands(server)("check", server.data, *flags)
    sample.check(server.start(*flags))
