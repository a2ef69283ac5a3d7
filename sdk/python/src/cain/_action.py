"""The context manager that governs one action."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _threads
from ._cj1 import MAX_INT
from ._errors import ApprovalPending, Error, Stopped
from ._lease import Lease
from ._request import Request, checked_cost

_log = logging.getLogger("cain")


class Action:
    """One governed action, from `Client.action`. Enter it with `with` or `async with`; it runs once.

    After OutcomeUnknown, entering it again sends the same request, which cannot be charged twice.
    """

    def __init__(self, request: Request, wait: float, on_wait: Callable[[ApprovalPending], object] | None):
        self.report_error: Error | None = None
        """Why the outcome could not be reported, once the block has ended."""
        self._request, self._wait, self._on_wait = request, wait, on_wait
        self._entered = threading.Lock()
        self._lease: Lease | None = None
        self._canceller: _threads.Canceller | None = None
        self._cost: dict[str, int] = {}
        self._cost_lock = threading.Lock()
        self._began = 0.0
        self._ended = self._told_to_stop = False

    @property
    def id(self) -> str:
        """The authorization id, which identifies the action in the journal."""
        return self._require_lease().id

    @property
    def stopped(self) -> bool:
        """Whether the work must stop. Work that has seen True is reported as INTERRUPTED."""
        if self._require_lease().stop_reason():
            self._told_to_stop = True
        return self._told_to_stop or self._ended

    def check(self) -> None:
        """Raise Stopped if the work must stop. It costs no request."""
        if self.stopped:
            raise self._require_lease().stop_reason() or Stopped("ACTION_ENDED", "the action has ended")

    def add_cost(self, **amounts: int) -> None:
        """Add to the real cost, which is reported at the end: `add_cost(tokens=812)`."""
        with self._cost_lock:
            if self._ended:
                raise RuntimeError("the action has ended, so its cost can no longer be reported")
            for name, amount in checked_cost(amounts).items():
                self._cost[name] = min(self._cost.get(name, 0) + amount, MAX_INT)

    def __enter__(self) -> "Action":
        until = self._claim()
        try:
            while pending := self._invoke():
                self._notify_pending(pending, until)
                self._request.await_answer(pending, until, threading.Event())
            self._begin(lambda: None)
        except BaseException:
            self._abort_entry()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._report(*self._end(error))

    async def __aenter__(self) -> "Action":
        until, abandoned = self._claim(), threading.Event()
        try:
            while pending := await _threads.finish(self._invoke):
                self._notify_pending(pending, until)
                await _threads.start(
                    partial(self._request.await_answer, pending, until, abandoned), daemon=True
                )
            self._canceller = _threads.Canceller(lambda: self.stopped, self._require_lease().remaining)
            self._begin(self._canceller.wake)
        except BaseException:
            abandoned.set()
            if self._canceller:
                self._canceller.disarm()
            await _threads.finish(self._abort_entry)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        cancelled_here = self._canceller is not None and self._canceller.disarm()
        await _threads.finish(partial(self._report, *self._end(error)))
        if cancelled_here and isinstance(error, asyncio.CancelledError):
            self.check()

    def _require_lease(self) -> Lease:
        if self._lease is None:
            raise RuntimeError("the action is not authorized yet; enter it with 'with' or 'async with'")
        return self._lease

    def _claim(self) -> float:
        """Mark the action as entered, and return the deadline for approvals."""
        if not self._entered.acquire(blocking=False):
            raise RuntimeError("an action runs once; ask the client for another")
        return time.monotonic() + self._wait

    def _invoke(self) -> ApprovalPending | None:
        try:
            self._lease = self._request.invoke()
        except ApprovalPending as pending:
            return pending
        self._lease.confirm()
        return None

    def _notify_pending(self, pending: ApprovalPending, until: float) -> None:
        if time.monotonic() >= until:
            raise pending
        if self._on_wait:
            self._on_wait(pending)
        else:
            _log.warning("waiting for approval: %s", pending.message)

    def _begin(self, on_stop: Callable[[], None]) -> None:
        self.check()  # A busy event loop may have let the lease expire.
        self._require_lease().keep(on_stop)
        self._began = time.monotonic()

    def _abort_entry(self) -> None:
        """Undo an entry that failed. Without a lease, the action may be entered again."""
        if self._lease is None:
            self._entered.release()
        else:
            self._ended = True
            self._lease.release()
            self._report("NOT_RUN", {})

    def _end(self, error: BaseException | None) -> tuple[str, dict[str, int]]:
        lease = self._require_lease()
        stop = lease.stop_reason()
        lease.release()
        with self._cost_lock:
            self._ended = True
        runtime_ms = math.ceil((time.monotonic() - self._began) * 1000)
        cost = {**self._cost, "runtime_ms": max(runtime_ms, self._cost.get("runtime_ms", 0))}
        if error is None:
            return "INTERRUPTED" if self._told_to_stop else "SUCCEEDED", cost
        return "FAILED" if isinstance(error, Exception) and not stop else "INTERRUPTED", cost

    def _report(self, status: str, cost: dict[str, Any]) -> None:
        try:
            self._require_lease().report(status, cost)
        except Error as error:
            self.report_error = error
            _log.warning("action %s could not be reported as %s: %s", self.id, status, error)
