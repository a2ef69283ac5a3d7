"""What a client leaves for the next process, in files that the Go client shares."""

import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ._cj1 import field
from ._roster import Roster

if sys.platform != "win32":
    import fcntl

_MAX_BYTES = 1 << 20


class State:
    """A file that is missing, damaged or about another cluster counts as empty. Unknown fields are kept."""

    def __init__(self, folder: Path, cluster: str) -> None:
        self.path, self._cluster = folder / "client-state.json", cluster

    def load(self) -> dict[str, Any]:
        with _locked(self.path):  # The Go client overwrites the file in place.
            return self._read()

    def _read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            if self.path.is_file():  # Opening a named pipe would block.
                with self.path.open("rb") as file:
                    fields = json.loads(file.read(_MAX_BYTES))
                if isinstance(fields, dict) and fields.get("cluster") == self._cluster:
                    return fields
        return {"cluster": self._cluster}

    def update(self, changes: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """Apply the changes that a function finds for the file's fields, if the folder allows."""
        with contextlib.suppress(OSError), _locked(self.path):
            before = self._read()
            if (after := before | changes(before)) != before:
                replace_file(self.path, after)


def follow_rosters(folder: Path, known: Roster, records: list[object]) -> Roster:
    """Extend a chain by the saved one and then by records, and save the result if it is longer.

    A removed admin can still sign a successor to a roster that lists them.
    Only a client that knows the real successor can tell that one is false.
    """
    path = folder / "rosters.json"
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if path.is_file():
            with path.open("rb") as file:
                known = known.follow(field(json.loads(file.read(_MAX_BYTES)), "rosters", list))
    latest = known.follow(records)
    if latest.seq > known.seq:
        with contextlib.suppress(OSError):
            replace_file(path, {"rosters": [roster.record for roster in latest.chain()]})
    return latest


def replace_file(path: Path, fields: dict[str, Any]) -> None:
    """This is atomic, also among processes. It does not sync, which a call would have to wait for."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "w") as file:
            print(json.dumps(fields), file=file)
        os.chmod(name, 0o644)  # It has no secret, and other users may share the profile.
        os.replace(name, path)
    except BaseException:
        os.unlink(name)
        raise


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Lock a file that is replaced by renaming.

    Do without if there is no file yet, or after about 50 ms, so that a stopped process holds up no other.
    """
    with contextlib.ExitStack() as held:
        for _ in range(50 if sys.platform != "win32" else 0):
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A child process may have a copy.
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    break
            except BlockingIOError:
                time.sleep(0.001)
            except OSError:
                break
            held.close()
        yield
