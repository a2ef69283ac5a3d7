"""Blocking calls from a coroutine.

Each gets a thread of its own: in the loop's shared pool, a few waits for approval would hold up reports.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: Any) -> None:
    with contextlib.suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
        loop.call_soon_threadsafe(callback, *args)


def start(call: Callable[[], T], *, daemon: bool = False) -> "asyncio.Future[T]":
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def settle(setter: Callable[[Any], None], value: object) -> None:
        if not future.cancelled():
            setter(value)

    def run() -> None:
        try:
            call_soon(loop, settle, future.set_result, call())
        except BaseException as error:
            call_soon(loop, settle, future.set_exception, error)

    threading.Thread(target=run, name="cain-call", daemon=daemon).start()
    return future


async def finish(call: Callable[[], T]) -> T:
    """Run a call to its end, and only then let a cancellation through."""
    future = start(call)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from future.exception()
    return future.result()


class Canceller:
    """Cancels the current task once `stopped` says so, as asyncio.timeout does at its deadline."""

    def __init__(self, stopped: Callable[[], bool], remaining: Callable[[], float]) -> None:
        task = asyncio.current_task()
        if task is None:
            raise RuntimeError("an action must be entered from an asyncio task")
        self._task, self._loop = task, task.get_loop()
        self._stopped, self._remaining = stopped, remaining
        self._earlier = task.cancelling()
        self._armed, self._fired = True, False
        self._timer = self._loop.call_later(remaining(), self._check)

    def wake(self) -> None:
        """May be called from any thread."""
        call_soon(self._loop, self._check)

    def disarm(self) -> bool:
        """Return whether the task was cancelled from here, and by nobody else."""
        self._armed = False
        self._timer.cancel()
        return self._fired and self._task.uncancel() <= self._earlier

    def _check(self) -> None:
        self._timer.cancel()
        if not self._armed or self._fired:
            return
        if self._stopped():
            self._fired = self._task.cancel()
        else:
            self._timer = self._loop.call_later(self._remaining(), self._check)
