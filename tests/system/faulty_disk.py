"""A data directory that is slow, hangs, fails, fills up or loses power. faulty_disk.c explains the files."""

import os
from pathlib import Path
from typing import NamedTuple

from server import BUILD

SECTOR = 512
DIRECTORY = 0  # stands for the data directory where the journal has an inode


class Change(NamedTuple):
    place: int  # in the journal
    kind: str
    inode: int
    fields: list
    saved_at: int  # where the bytes that it replaced are in the journal


class FaultyDisk:
    def __init__(self, data, control):
        self.data, self.control = Path(data).resolve(), Path(control)
        self.control.mkdir()
        (self.control / "syncs").touch()
        library = BUILD / "libfaulty_disk.so"
        assert library.exists(), "run `make tools`"
        self.environment = {
            "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
            "FAULTY_DISK_DATA": str(self.data),
            "FAULTY_DISK_CONTROL": str(self.control),
        }

    def begin(self, fault):
        assert fault in ("slow", "hang", "fail-sync", "ignore-syncs")
        (self.control / fault).touch()

    def end(self, fault):
        (self.control / fault).unlink()

    def hang_after(self, data):
        """Lets syncs through until these bytes are written."""
        (self.control / "hang-after").write_bytes(data)

    def set_capacity(self, size):
        with open(self.control / "capacity", "ab") as capacity:
            capacity.truncate(size)

    @property
    def syncs(self):
        """How many have begun."""
        return (self.control / "syncs").stat().st_size

    def remember_changes(self):
        """Call this before the broker starts, to be able to cut the power."""
        (self.control / "journal").touch()

    def cut_power(self, random=None):
        """With the broker dead, takes back what it had not synced: all of it, or a random part.

        Writes are lost sector by sector, in any order. Changes of names are lost from the latest backwards.
        """
        with open(self.control / "journal", "r+b") as journal:
            changes = _unsynced_changes(journal)
            for change in reversed(changes):
                if change.inode != DIRECTORY:
                    self._take_back_bytes(journal, change, random)
            journal.truncate(0)
        renames = [change for change in changes if change.inode == DIRECTORY]
        for change in reversed(renames[random.randint(0, len(renames)) if random else 0 :]):
            self._take_back_names(change.fields)
        for link in self.control.glob("inode-*"):
            link.unlink()

    def _take_back_bytes(self, journal, change, random):
        offset, length, old_size, saved = map(int, change.fields)
        old = os.pread(journal.fileno(), saved, change.saved_at).ljust(length, b"\0")
        fate = random.choice(["lost", "torn", "kept"]) if random else "lost"
        with open(self.control / f"inode-{change.inode}", "r+b", buffering=0) as file:
            if fate == "lost":
                os.pwrite(file.fileno(), old, offset)
                file.truncate(old_size)
            elif fate == "torn" and change.kind == "write":
                share = random.random() ** 3
                for sector in range(offset - offset % SECTOR, offset + length, SECTOR):
                    if random.random() < share:
                        start = max(sector, offset)
                        os.pwrite(file.fileno(), old[start - offset : sector + SECTOR - offset], start)

    def _take_back_names(self, fields):
        for name, inode in zip(fields[::2], fields[1::2]):
            (self.data / name).unlink(missing_ok=True)
            if int(inode):
                os.link(self.control / f"inode-{inode}", self.data / name)


def _unsynced_changes(journal):
    """Oldest first. An entry that the kill cut short is of a change that was never made."""
    size, changes, synced_to = os.fstat(journal.fileno()).st_size, [], {}
    while (line := journal.readline()).endswith(b"\n"):
        kind, *fields = line.decode().split()
        end = journal.tell()
        if kind == "synced":
            inode, place = map(int, fields)
            synced_to[inode] = max(place, synced_to.get(inode, 0))
        elif kind == "names":
            changes.append(Change(end - len(line), kind, DIRECTORY, fields, end))
        elif journal.seek(int(fields[-1]), os.SEEK_CUR) <= size:
            changes.append(Change(end - len(line), kind, int(fields[0]), fields[1:], end))
    return [change for change in changes if change.place >= synced_to.get(change.inode, 0)]
