"""The power-cut test is only as good as its disk: that must take back exactly what was not synced."""

import os
import subprocess
import sys

CHANGES = """
import ctypes, os, sys

folder = os.open(sys.argv[1], os.O_RDONLY)
libc = ctypes.CDLL(None)

def create(name, content):
    file = libc.openat(folder, name, os.O_RDWR | os.O_CREAT, 0o600)
    libc.pwrite(file, content, len(content), 0)
    os.fdatasync(file)
    return file

overwritten, cut, synced = create(b"overwritten", b"old"), create(b"cut", b"whole"), create(b"synced", b"old")
create(b"removed", b"r"), create(b"renamed", b"from"), create(b"replaced", b"to")
os.fsync(folder)

libc.pwrite(overwritten, b"new and longer", 14, 1)
libc.ftruncate(cut, 2)
libc.pwrite(synced, b"new", 3, 0)
os.fdatasync(synced)
libc.unlinkat(folder, b"removed", 0)
libc.renameat(folder, b"renamed", folder, b"replaced")
create(b"created", b"synced, but its name is not")
"""


def contents(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_a_cut_takes_back_unsynced_writes_and_names(disk):
    disk.data.mkdir()
    disk.remember_changes()
    subprocess.run([sys.executable, "-c", CHANGES, disk.data], env=os.environ | disk.environment, check=True)
    assert contents(disk.data) == {
        "overwritten": "onew and longer",
        "cut": "wh",
        "synced": "new",
        "replaced": "from",
        "created": "synced, but its name is not",
    }

    disk.cut_power()
    assert contents(disk.data) == {
        "overwritten": "old",
        "cut": "whole",
        "synced": "new",
        "removed": "r",
        "renamed": "from",
        "replaced": "to",
    }
