"""One action's lease: renewing it, watching it, and reporting the outcome."""

import contextlib
import threading
import time
from collections.abc import Callable
from urllib.parse import quote

from ._cluster import Cluster
from ._errors import Error, Refused, Stopped

# This is short, so that the client soon fails over from a node that hangs.
POLL_SECONDS = 3.0
RETRY_SECONDS = 0.1
# An action that ends sooner than this never sends a watch request.
_WATCH_DELAY_SECONDS = 0.02
_STALE_SECONDS = 1.0


def _expired() -> Stopped:
    return Stopped("LEASE_LAPSED", "the action must stop: its lease expired before it could be renewed")


class Lease:
    def __init__(self, cluster: Cluster, mission: str, action_id: str, length: float, since: float) -> None:
        self.id = action_id
        self._cluster, self._length = cluster, length
        self._args = {"mission_id": mission, "authorization_id": action_id}
        self._view = f"missions/{mission}/actions/{quote(action_id, safe='')}"
        self._deadline = since + length
        self._stop: Stopped | None = None
        self._over = threading.Event()
        self._on_stop: Callable[[], None] = lambda: None

    def remaining(self) -> float:
        return self._deadline - time.monotonic()

    def stop_reason(self) -> Stopped | None:
        """Read the clock here, so that no hung request can delay expiry. A stop is final."""
        if self.remaining() <= 0:
            self._set_stopped(_expired())
        return self._stop

    def confirm(self) -> None:
        """Raise Stopped unless the action may start now.

        After a failover the authorization may be stale: most of the lease may be used up,
        or the mission may have been stopped since.
        """
        if self._length - self.remaining() > min(self._length / 2, _STALE_SECONDS):
            try:
                self._deadline = self._renew()
            except _NotRenewed:
                raise _expired() from None

    def keep(self, on_stop: Callable[[], None]) -> None:
        """Renew and watch until `release`. `on_stop` may be called from any thread."""
        self._on_stop = on_stop
        threading.Thread(target=self._keep_renewing, name=f"cain-lease-{self.id}", daemon=True).start()

    def release(self) -> None:
        self._over.set()

    def report(self, status: str, cost: dict[str, int]) -> None:
        self._cluster.do("outcome", {**self._args, "status": status, "cost": cost})

    def _set_stopped(self, reason: Stopped) -> None:
        if not self._over.is_set():
            self._stop = self._stop or reason
            self._over.set()
            self._on_stop()

    def _renew(self) -> float:
        """Return the new deadline."""
        sent = time.monotonic()
        try:
            self._cluster.do("action.extend", {**self._args, "lease_ms": round(self._length * 1000)})
        except Refused as refusal:
            raise Stopped(refusal.code, f"the action must stop: {refusal.message}", refusal.details) from None
        except Error:
            raise _NotRenewed from None
        return sent + self._length

    def _keep_renewing(self) -> None:
        if self._over.wait(_WATCH_DELAY_SECONDS):
            return
        threading.Thread(target=self._watch, name=f"cain-watch-{self.id}", daemon=True).start()
        # Two thirds of the lease are left for a failover.
        while not self._over.wait(max(self.remaining() - self._length * 2 / 3, RETRY_SECONDS)):
            try:
                deadline = self._renew()
            except Stopped as reason:
                self._set_stopped(reason)
            except _NotRenewed:
                self.stop_reason()
            else:
                if not self.stop_reason():
                    self._deadline = deadline

    def _watch(self) -> None:
        """Notice a stop sooner than a renewal would. If the read fails, the next renewal decides."""
        while not self._over.is_set():
            with contextlib.suppress(Error):
                if code := self._cluster.read(self._view, POLL_SECONDS).get("stop"):
                    message = "the action must stop: the cluster withdrew its authorization"
                    self._set_stopped(Stopped(str(code), message))
            self._over.wait(RETRY_SECONDS)


class _NotRenewed(Exception):
    """The cluster gave no answer, so it is worth trying again."""
