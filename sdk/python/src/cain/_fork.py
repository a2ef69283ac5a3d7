"""Finds out that a cluster has lost records which it had certified, and reports that to its nodes."""

import contextlib
import hashlib
import json
import logging
import queue
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from . import _cj1
from ._checkpoint import Checkpoints, History, Seen
from ._errors import Error, Refused, sanitize
from ._failover import spawn
from ._http import COMMANDS, Endpoint, NoAnswer
from ._receipt import is_consistent, open_checkpoint
from ._roster import Roster
from ._signing import decode64
from ._state import replace_file

_CODE = "FORK_DETECTED"
_FOUND = "the cluster has lost records that it had certified to this client (a fork)"
_SHOW_SECONDS = 3.5

_log = logging.getLogger("cain")


class Rosters(Protocol):
    roster: Roster

    def update_roster(self) -> None: ...


class Forks:
    """Compares one cluster's receipts with the checkpoints before them. Safe for concurrent use."""

    def __init__(self, checkpoints: Checkpoints, rosters: Rosters, endpoints: list[Endpoint]) -> None:
        self._checkpoints, self._rosters, self._endpoints = checkpoints, rosters, endpoints

    def on_proof(self, history: History, shown: str) -> Callable[[str], None]:
        """Return what takes a Cain-Fork header. If its proof holds, the cluster decides from then on."""

        def accept(header: str) -> None:
            if self._checkpoints.last.history is not history:
                return
            with contextlib.suppress(ValueError, RecursionError, Error):
                fork = json.loads(decode64(header))
                try:
                    _check_proof(fork, shown, self._rosters.roster)
                except ValueError:
                    self._rosters.update_roster()
                    _check_proof(fork, shown, self._rosters.roster)
                if self._checkpoints.restart(history, fork["own"]):
                    self._keep(fork, f"{_FOUND}. It admits no action unless a cluster admin has cleared that")

        return accept

    def check_receipt(self, receipt: dict[str, Any], floor: Seen, before: Seen, allows: bool) -> None:
        """Remember a verified receipt's checkpoint, or raise Refused if it allows an action after a conflict.

        `floor` is from before the command was signed, and `before` from the start of this call.
        """
        last = self._checkpoints.last
        # If the client has gone on after a fork meanwhile, the receipt may be of either history.
        if last.history is not before.history:
            return
        own = Seen.of(receipt["proof"].partition("\n\n")[2], last.history)
        if floor.history is last.history and receipt["index"] < floor.size:
            self._contradict(floor, own)  # The record is newer than the floor, so it cannot be inside it.
        elif own.size == last.size and own.root != last.root:
            self._contradict(last, own)
        else:
            self._checkpoints.advance(own)
        if allows and last.history.conflict:
            self._refuse_in_conflict()
            raise Refused(_CODE, f"{_FOUND}, so this action must not run; see 'cainctl cluster fork'")

    def check_before_action(self) -> None:
        """Keep a new action from being charged when it could not be allowed."""
        self._report_conflict()
        self._refuse_in_conflict()

    def _refuse_in_conflict(self) -> None:
        if (last := self._checkpoints.last).history.conflict:
            raise Refused(
                _CODE,
                f"{_FOUND}, and no node has confirmed it, so this client allows no action. Tell a cluster "
                f"admin, and have them run 'cainctl cluster fork report {self._path(last.note)}'. Nodes of "
                "the previous release cannot record a fork: upgrade them, or repeat the lost cancellations "
                f"and revocations and then delete {self._checkpoints.state.path} and restart this client",
            )

    def _contradict(self, lost: Seen, own: Seen) -> None:
        """Only the current roster counts, as on the nodes. No admin could clear a stop for an earlier one."""
        fork, roster = {"other": lost.note, "own": own.note}, self._rosters.roster
        if _certified(lost.note, roster):
            if self._checkpoints.contradict(lost, own.note):
                self._keep(fork, _FOUND)
                with contextlib.suppress(Error):  # The next action tries again.
                    self._report_conflict()
        elif self._checkpoints.restart(lost.history, own.note):
            # If no roster signed it, the state file was damaged.
            if any(_certified(lost.note, earlier) for earlier in roster.earlier()):
                self._keep(fork, f"{_FOUND}. The nodes that signed them were replaced, so nothing is stopped")

    def _report_conflict(self) -> None:
        """A conflict ends when a node confirms it, or if the current roster did not sign both notes."""
        last = self._checkpoints.last
        if not last.history.conflict:
            return
        self._rosters.update_roster()
        roster = self._rosters.roster
        notes = [note for note in (last.note, last.history.conflict) if _certified(note, roster)]
        for note in notes:
            if header := self._show(note):
                self.on_proof(last.history, note)(header)
                return
        if len(notes) < 2:
            self._checkpoints.restart(last.history, "")

    def _show(self, note: str) -> str:
        """Send a checkpoint without a command to every node: one of the other history finds nothing wrong."""
        headers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        deadline = time.monotonic() + _SHOW_SECONDS

        def ask(endpoint: Endpoint) -> Callable[[], None]:
            def run() -> None:
                try:
                    with contextlib.suppress(NoAnswer):
                        endpoint.exchange(COMMANDS, b"{}", "", deadline, None, note, headers.put)
                finally:
                    headers.put(None)

            return run

        for endpoint in self._endpoints:
            spawn(ask(endpoint))
        return next(filter(None, (headers.get() for _ in self._endpoints)), "")

    def _path(self, other: str) -> Path:
        digest = hashlib.sha256(other.partition("\n\n")[0].encode() + b"\n").hexdigest()
        return self._checkpoints.state.path.with_name(f"fork-{digest[:12]}.json")

    def _keep(self, fork: dict[str, Any], message: str) -> None:
        try:
            replace_file(path := self._path(fork["other"]), fork)
            message += f". Both checkpoints are in {path}"
        except OSError as error:
            message += f". The checkpoints could not be saved: {error}"
        _log.warning("%s", sanitize(message), extra={"fork": fork})


def _certified(note: str, roster: Roster) -> bool:
    try:
        open_checkpoint(note, roster)
    except ValueError:
        return False
    return True


def _check_proof(fork: Any, shown: str, roster: Roster) -> None:
    """If the cluster's checkpoint is the smaller, only the signatures can be checked."""
    if _cj1.field(fork, "other", str) != shown:
        raise ValueError("it is not about the checkpoint that was sent")
    other_size, other_root = open_checkpoint(shown, roster)
    own_size, own_root = open_checkpoint(_cj1.field(fork, "own", str), roster)
    if own_size >= other_size:
        root = decode64(_cj1.field(fork, "root", str))
        path = [decode64(str(text)) for text in _cj1.field({"proof": [], **fork}, "proof", list)]
        if root == other_root or not is_consistent(other_size, root, own_size, own_root, path):
            raise ValueError("it does not show that the checkpoints conflict")
