"""Which node gets a request, and when a second one gets it too.

A request that takes long is not sent again for that reason alone: the node may be holding a long poll,
or the cluster may be busy. Another node is tried beside it only if it also fails to answer /readyz.
"""

import contextlib
import queue
import random
import threading
import time
from collections.abc import Callable
from typing import Any

from ._http import Endpoint, NoAnswer
from ._profile import Profile
from ._state import State

# How long a request waits before its node is probed, and that probe before the other nodes are.
_PROBE_DELAY = 0.1
_PROBE_TIMEOUT = 1.0
_MAX_PROBE_PAUSE = 2.0
_POLL = 0.01

Answer = dict[str, Any] | NoAnswer
# Is given the node, the deadline, and an event that is set once the answer is no longer wanted.
Exchange = Callable[[Endpoint, float, threading.Event], dict[str, Any]]


def spawn(run: Callable[[], None]) -> None:
    try:
        threading.Thread(target=run, name="cain-request", daemon=True).start()
    except RuntimeError:  # No thread starts while the interpreter exits.
        run()


class _Probe:
    """`serving` is None until the node has answered, or has failed to."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.began, self.took = time.monotonic(), 0.0
        self.serving: bool | None = None
        spawn(lambda: self._run(endpoint))

    def _run(self, endpoint: Endpoint) -> None:
        try:
            reply = endpoint.exchange("/readyz", None, "", self.began + _PROBE_TIMEOUT)
            # A leader that is not ready still counts: any other node would forward the request to it.
            serving = reply["code"] != "UNAVAILABLE" or not endpoint.forwards
        except NoAnswer:
            serving = False
        self.took, self.serving = time.monotonic() - self.began, serving

    def is_current(self) -> bool:
        return time.monotonic() - self.began < (_PROBE_TIMEOUT if self.serving is None else _PROBE_DELAY / 2)


class Nodes:
    """A profile's endpoints, and the one to try first. Safe for concurrent use."""

    def __init__(self, profile: Profile) -> None:
        self.endpoints = [Endpoint(url, profile.tls) for url in profile.endpoints]
        self._state = State(profile.folder, profile.roster.cluster)
        last = self._state.load().get("endpoint")
        self.preferred = self._remembered = profile.endpoints.index(last) if last in profile.endpoints else 0
        self._probes: dict[int, _Probe] = {}

    def probe(self, at: int) -> _Probe:
        """Return a probe that is running or has just run. Concurrent calls share it."""
        probe = self._probes.get(at)
        if probe is None or not probe.is_current():
            probe = self._probes[at] = _Probe(self.endpoints[at])
        return probe

    def remember(self) -> None:
        if (at := self.preferred) != self._remembered:
            self._remembered = at
            self._state.update(lambda _: {"endpoint": self.endpoints[at].url})


class _Watch:
    """Decides, without blocking, whether to try another node beside the one at `at`."""

    def __init__(self, nodes: Nodes, at: int) -> None:
        self.at, self.due = at, time.monotonic() + _PROBE_DELAY
        self._nodes, self._pause, self._since = nodes, _PROBE_DELAY, 0.0
        self._probes: dict[int, _Probe] = {}

    def stand_in(self, others: list[int]) -> int | None:
        now = time.monotonic()
        self.due = now + _POLL
        if not self._probes:
            self._since = now
        if self._serving(self.at):
            self.due, self._pause = now + self._pause, min(2 * self._pause, _MAX_PROBE_PAUSE)
            self._probes.clear()
        elif now - self._since >= _PROBE_DELAY:
            for at in others:
                # Where every node is slow or far away, the current one gets more time too.
                if self._serving(at) and now >= self._probes[at].began + 3 * self._probes[at].took:
                    return at
        return None

    def _serving(self, at: int) -> bool:
        if at not in self._probes or not self._probes[at].serving and not self._probes[at].is_current():
            self._probes[at] = self._nodes.probe(at)
        return bool(self._probes[at].serving)


class Call:
    """One request. Iterating gives each node's answer, until the time is up. Use it in a `with`.

    `starting` is called before each attempt, in the caller's thread.
    """

    def __init__(
        self,
        nodes: Nodes,
        exchange: Exchange,
        timeout: float,
        attempt_timeout: float,
        starting: Callable[[], None] = lambda: None,
    ) -> None:
        self._nodes, self._exchange, self._starting = nodes, exchange, starting
        self._end, self._attempt_timeout = time.monotonic() + timeout, attempt_timeout
        self._first, self._count = nodes.preferred, len(nodes.endpoints)
        self._round, self._backoff, self._resume = self._order(), 0.025, 0.0
        # A node without a quorum takes seconds to say so. Asking it again with less time left
        # would only turn "not applied" into "unknown".
        self._time_needed = [0.0] * self._count
        self._pending: set[int] = set()
        self._ended: queue.SimpleQueue[tuple[int, Answer | Exception]] = queue.SimpleQueue()
        self._watch: _Watch | None = None  # of the newest attempt, while that is pending
        self._last, self._over, self._closed = self._first, False, threading.Event()

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        if self._over:
            self._nodes.remember()

    def __iter__(self) -> "Call":
        return self

    def answered(self) -> None:
        """Say that the last answer is final. Only attempts that are already pending can follow it."""
        self._over, self._nodes.preferred = True, self._last

    def __next__(self) -> tuple[Endpoint, Answer]:
        while True:
            wake = self._advance() if self._ended.empty() else None
            if wake is None and not self._pending:
                raise StopIteration
            with contextlib.suppress(queue.Empty):
                timeout = None if wake is None else max(0, wake - time.monotonic())
                self._last, answer = self._ended.get(timeout=timeout)
                break
        self._pending.remove(self._last)
        if self._watch and self._watch.at == self._last:
            self._watch = None
        if self._nodes.preferred == self._last and not self._over:
            self._nodes.preferred = (self._last + 1) % self._count
        if not isinstance(answer, (dict, NoAnswer)):
            raise answer
        return self._nodes.endpoints[self._last], answer

    def _order(self) -> list[int]:
        return [(self._first + i) % self._count for i in range(self._count)]

    def _advance(self) -> float | None:
        """Start an attempt if one is due. Return when to look again, or None if there can be no more."""
        now = time.monotonic()
        in_time = [at for at in self._order() if self._end - now > self._time_needed[at]]
        usable = [at for at in in_time if at not in self._pending]
        if self._over or not usable:
            return None
        if self._watch:
            if now >= self._watch.due and (other := self._watch.stand_in(usable)) is not None:
                self._nodes.preferred = other  # Other calls need not find this out for themselves.
                self._start(other)
            return self._watch.due
        if now < self._resume:
            return min(self._resume, self._end)
        self._round = [at for at in self._round if at in usable]
        if self._round:
            self._start(self._round.pop(0))
        else:
            self._round, self._resume = self._order(), now + self._backoff * random.uniform(0.5, 1.5)
            self._attempt_timeout, self._backoff = 2 * self._attempt_timeout, min(2 * self._backoff, 0.4)
        return now

    def _start(self, at: int) -> None:
        began = time.monotonic()
        deadline = min(began + self._attempt_timeout, self._end)

        def run() -> None:
            answer: Answer | Exception
            try:
                answer = self._exchange(self._nodes.endpoints[at], deadline, self._closed)
            except Exception as error:
                answer = error
            now = time.monotonic()
            self._time_needed[at] = 0.1 + (now - began if now < deadline else 0)
            self._ended.put((at, answer))

        self._starting()
        self._pending.add(at)
        self._watch = _Watch(self._nodes, at)
        if self._count == 1:
            run()
        else:
            spawn(run)
