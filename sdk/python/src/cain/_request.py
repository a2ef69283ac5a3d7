"""Asking for one action, and waiting for its approval."""

import contextlib
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from ._cj1 import MAX_INT
from ._cluster import Cluster, Command
from ._errors import ApprovalPending, Refused, Unavailable
from ._lease import POLL_SECONDS, RETRY_SECONDS, Lease
from ._signing import digest

_DIMENSIONS = ("cost_micros", "tokens", "runtime_ms", "network_calls", "bytes_written", "bytes_egress")
_MAX_INPUT_BYTES = 4 << 20


def checked_cost(cost: Mapping[str, int]) -> dict[str, int]:
    for name, amount in cost.items():
        if name not in _DIMENSIONS:
            raise ValueError(f"{name!r} is not a cost; use {', '.join(_DIMENSIONS)}")
        if not isinstance(amount, int) or isinstance(amount, bool) or not 0 <= amount <= MAX_INT:
            raise ValueError(f"the cost {name} must be an int from 0 to 2^53-1")
    return dict(cost)


def as_set(name: str, members: Iterable[str]) -> list[str]:
    if isinstance(members, str):
        raise TypeError(f"{name} must be a list of strings, not one string")
    return sorted(set(members))


def input_digest(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"input must be a str, not {type(text).__name__}")
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise ValueError("the input is not valid Unicode") from None
    if len(data) > _MAX_INPUT_BYTES:
        raise Refused("TOO_LARGE", f"the input has {len(data)} bytes; the limit is 4 MiB")
    return digest(data)


class Request:
    def __init__(self, cluster: Cluster, args: dict[str, Any], text: str | None) -> None:
        self._cluster, self._args, self._text = cluster, args, text
        self._mission: str = args["mission_id"]
        self._unsettled: Command | None = None

    def invoke(self) -> Lease:
        """Get one decision. A command whose outcome is unknown is sent again: a new one could apply too."""
        command = self._unsettled or self._cluster.prepare("invoke", self._args, self._text)
        self._unsettled = command
        try:
            record = self._cluster.send(command)
        except (Refused, Unavailable):
            self._unsettled = None
            raise
        length = self._args["lease_ms"] / 1000
        return Lease(self._cluster, self._mission, record["authorization_id"], length, command.prepared)

    def await_answer(self, pending: ApprovalPending, until: float, abandoned: threading.Event) -> None:
        """Return when it is worth invoking again. A rejection is reported by that certified decision."""
        view = f"missions/{self._mission}/requests/{quote(pending.details['request_id'], safe='')}"
        while not abandoned.wait(RETRY_SECONDS) and (left := until - time.monotonic()) > 0:
            try:
                with contextlib.suppress(Unavailable):
                    if self._cluster.read(view, min(left, POLL_SECONDS)).get("status") != "PENDING":
                        return
            except Refused as refusal:
                if refusal.code == "REQUEST_NOT_FOUND":
                    return
                raise
        raise pending
