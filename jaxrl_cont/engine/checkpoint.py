"""A sweep's progress on disk, in one SQLite file, whose transactions outlast a kill or a full disk."""

import contextlib
import errno
import hashlib
import json
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl_cont.engine.program import Output

FILE_NAME = "checkpoint.sqlite"
PIECE_BYTES = 2**28  # SQLite holds at most 1 GB in one value


class CheckpointError(RuntimeError):
    """A checkpoint belongs to another sweep, is damaged, is in use, or cannot be locked or written."""


class Checkpoint:
    """Holds the latest output of each batch. `identity` maps a description to what must be equal to resume."""

    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        if folder.is_file():
            raise CheckpointError(f"`checkpoint` names a folder, but {folder} is a file")
        self.path = folder / FILE_NAME
        self.unsaved: dict[int, Output] = {}
        self.due = 0.0
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self.database = sqlite3.connect(self.path, timeout=0, isolation_level=None)
        try:
            self._open({name: _digest(json.dumps(value).encode()) for name, value in identity.items()})
        except BaseException:
            self.database.close()
            raise

    def _open(self, identity: dict[str, str]) -> None:
        execute = self.database.execute
        with self._explained(), self.database:
            execute("PRAGMA locking_mode = EXCLUSIVE")  # held until the connection closes or the process dies
            execute("BEGIN EXCLUSIVE")
            if not execute("SELECT 1 FROM sqlite_master").fetchone():
                execute("CREATE TABLE identity (name TEXT, digest TEXT)")
                execute("CREATE TABLE outputs (batch INTEGER, piece INTEGER, digest TEXT, data BLOB)")
                execute("CREATE INDEX by_batch ON outputs (batch, piece)")
                self.database.executemany("INSERT INTO identity VALUES (?, ?)", identity.items())
            if execute("PRAGMA integrity_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its structure is broken")
            stored = dict(execute("SELECT name, digest FROM identity"))
        if different := [name for name in identity if stored.get(name) != identity[name]]:
            raise CheckpointError(
                f"The checkpoint {self.path} belongs to a different sweep: {different[0]} changed. "
                "It is untouched. Undo the change, or use another folder"
            )

    def load(self) -> Iterator[tuple[int, Output]]:
        with self._explained():
            for (batch,) in self.database.execute("SELECT DISTINCT batch FROM outputs").fetchall():
                query = "SELECT digest, data FROM outputs WHERE batch = ? ORDER BY piece"
                digests, pieces = zip(*self.database.execute(query, (batch,)), strict=True)
                data = b"".join(piece for piece in pieces if isinstance(piece, bytes))
                if set(digests) != {_digest(data, batch)}:
                    raise sqlite3.DatabaseError("a checksum does not match")
                yield batch, _decode(data)

    def add(self, outputs: dict[int, Output]) -> None:
        """Saves once a second, or less often where saving would take more than a fortieth of the time."""
        self.unsaved |= outputs
        if self.unsaved and (began := time.monotonic()) >= self.due:
            self.save()
            self.due = time.monotonic() + max(1.0, 40 * (time.monotonic() - began))

    def save(self) -> None:
        with self._explained(), self.database:
            self.database.execute("BEGIN")
            for batch, output in self.unsaved.items():
                data = memoryview(_encode(output))
                digest, starts = _digest(data, batch), range(0, len(data), PIECE_BYTES)
                self.database.execute("DELETE FROM outputs WHERE batch = ?", (batch,))
                rows = ((batch, start, digest, data[start : start + PIECE_BYTES]) for start in starts)
                self.database.executemany("INSERT INTO outputs VALUES (?, ?, ?, ?)", rows)
        self.unsaved = {}

    def close(self) -> None:
        try:
            self.save()
        finally:
            self.database.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise CheckpointError(f"The checkpoint {self.path} {_problem(error, self.path.parent)}") from error


def _problem(error: sqlite3.Error | OSError, folder: Path) -> str:
    """The cause of a failure and what to do about it, as the end of a sentence."""
    code, number = getattr(error, "sqlite_errorname", ""), getattr(error, "errno", None)
    busy, lock_failed = code.startswith("SQLITE_BUSY"), code.startswith("SQLITE_IOERR") and code.endswith("LOCK")
    # SQLite reports a file system without locks as busy or as an I/O error, depending on the system's answer.
    if (refusal := (busy or lock_failed) and _refusal_to_lock(folder)) or lock_failed:
        return (
            f"cannot be locked ({refusal or error}): its file system gives no file locks. Use a folder on a local "
            "disk, or have this one mounted with locks (`flock` on Lustre, a running lock service on NFS)"
        )
    if busy:
        return "is in use by another sweep or process. Wait for it, or use another folder"
    if code == "SQLITE_FULL" or number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"cannot be written ({error}). What it held is intact: make room, then repeat the call"
    if code.startswith("SQLITE_IOERR"):
        return (
            f"cannot be {'read' if code.endswith('READ') else 'written'} ({error}). What it held is intact: check "
            "that its disk is connected and that you have room there, then repeat the call"
        )
    if isinstance(error, OSError) or code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return f"cannot be written ({error}). Check the path and your permission to write there, or use another folder"
    return f"is damaged ({error}). It is untouched. Delete it to start again, or use another folder"


def _refusal_to_lock(folder: Path) -> str | None:
    """The system's reason, if even a new file in this folder, which nobody else holds, cannot be locked."""
    if sys.platform == "win32":
        return None
    import fcntl

    with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.strerror
    return None


def _encode(output: Output) -> bytes:
    """A line of JSON that describes the arrays, then their bytes."""
    sections: Any = (dict(enumerate(output.state or [])), output.records, output.policy, {"": output.progress})
    arrays = [(section, name, np.asarray(x)) for section, each in enumerate(sections) for name, x in each.items()]
    header = json.dumps([(section, name, x.dtype.name, x.shape) for section, name, x in arrays])
    return b"".join([header.encode(), b"\n", *(x.tobytes() for _, _, x in arrays)])


def _decode(data: bytes) -> Output:
    offset = data.index(b"\n") + 1
    sections: list[dict[Any, np.ndarray]] = [{}, {}, {}, {}]
    for section, name, dtype, shape in json.loads(data[:offset]):
        array = np.frombuffer(data, dtype, int(np.prod(shape)), offset)
        sections[section][name], offset = array.reshape(shape).copy(), offset + array.nbytes
    return Output(list(sections[0].values()) or None, sections[1], sections[2], sections[3][""])


def _digest(data: bytes | memoryview, batch: int = 0) -> str:
    digest = hashlib.sha256(data)
    digest.update(str(batch).encode())
    return digest.hexdigest()
