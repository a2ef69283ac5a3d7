"""The largest checkpoint that a client has verified, in memory and in its state file."""

import atexit
import contextlib
import os
import re
import threading
import time
from dataclasses import dataclass
from typing import Any

from ._state import State

_SAVE_SECONDS = 1  # The least time between two writes of a newer checkpoint.
_MAX_NOTE_BYTES = 4 << 10
_HEAD = re.compile(r".*\n([1-9][0-9]{0,15})\n(.*)\n")

_lock = threading.Lock()  # Orders changes in memory.


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # The thread that holds it does not exist in a child process.
    os.register_at_fork(after_in_child=_renew_lock)


@dataclass(eq=False)
class History:
    """Is replaced when the client goes on after a fork. Only checkpoints of one history are compared."""

    # The note of a receipt that contradicted this history. While it is set, no action is allowed.
    conflict: str = ""


@dataclass(frozen=True)
class Seen:
    history: History
    note: str = ""
    size: int = 0
    root: str = ""

    @staticmethod
    def of(note: object, history: History) -> "Seen":
        """The signatures are not checked: those of a saved note matter only if a receipt conflicts."""
        if isinstance(note, str) and (head := _HEAD.match(note)):
            with contextlib.suppress(UnicodeError):
                if len(note.encode()) <= _MAX_NOTE_BYTES:
                    return Seen(history, note, int(head[1]), head[2])
        return Seen(history)


class Checkpoints:
    """`trust` is the digest of the first roster. Safe for concurrent use."""

    def __init__(self, state: State, trust: str) -> None:
        self.state, self._trust = state, trust
        self.last = self._saved(state.load())
        self._unsaved, self._next_save = False, 0.0
        self._timer: threading.Timer | None = None

    def advance(self, to: Seen) -> None:
        """Saves at once if it has not done so lately, and otherwise later, or when the interpreter exits."""
        with _lock:
            if to.history is not self.last.history or to.size <= self.last.size or to.history.conflict:
                return
            self.last, self._unsaved = to, True
            if self._timer and self._timer.is_alive():
                return
            if (wait := self._next_save - time.monotonic()) > 0:
                self._timer = threading.Timer(wait, self.save)
                self._timer.daemon = True
                with contextlib.suppress(RuntimeError):  # No thread starts while the interpreter exits.
                    self._timer.start()
                    atexit.register(self.save)
                    return
        self.save()

    def contradict(self, lost: Seen, by: str) -> bool:
        """Go back to a checkpoint that a note contradicts. Return whether that is the first conflict."""
        with _lock:
            if lost.history is not self.last.history or lost.history.conflict:
                return False
            self.last, lost.history.conflict = lost, by
        self.state.update(lambda _: self._fields())
        return True

    def restart(self, old: History, note: str) -> bool:
        """Begin a new history at a note, which may be empty, unless the client has already left `old`."""
        with _lock:
            if old is not self.last.history:
                return False
            self.last = Seen.of(note, History())
        self.state.update(lambda _: self._fields())
        return True

    def save(self) -> None:
        """Leaves a larger checkpoint in the file, and one that a receipt has contradicted."""

        def changes(fields: dict[str, Any]) -> dict[str, Any]:
            saved = self._saved(fields)
            return {} if saved.history.conflict or saved.size >= self.last.size else self._fields()

        with _lock:
            if not self._unsaved:
                return
            self._unsaved, self._next_save = False, time.monotonic() + _SAVE_SECONDS
            if self._timer:
                self._timer.cancel()
                self._timer = None
                atexit.unregister(self.save)
        self.state.update(changes)

    def _saved(self, fields: dict[str, Any]) -> Seen:
        saved = Seen.of(fields.get("checkpoint") if fields.get("trust") == self._trust else "", History())
        if saved.note:
            saved.history.conflict = Seen.of(fields.get("conflict"), saved.history).note
        return saved

    def _fields(self) -> dict[str, Any]:
        last = self.last
        return {"trust": self._trust, "checkpoint": last.note, "conflict": last.history.conflict}
