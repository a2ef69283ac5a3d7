"""An agent's, or a delegate's, view of one mission."""

import inspect
import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ._action import Action
from ._cluster import Cluster
from ._decorator import F, check_parameters, from_arguments, govern
from ._errors import ApprovalPending, Error, Unavailable
from ._profile import Profile
from ._request import Request, as_set, checked_cost, input_digest
from ._signing import Signer, valid_name

C = TypeVar("C", bound="Client")

_DAY = 24 * 60 * 60
_ALREADY_ENDED = {"DELEGATION_ENDED", "DELEGATION_NOT_FOUND", "MISSION_CANCELLED", "MISSION_COMPLETED"}


class Client:
    """Acts in one mission as one identity. Share it between threads and tasks.

    `mission` defaults to $CAIN_MISSION. `profile` is a profile.json or its folder, and defaults to
    $CAIN_PROFILE and then the dev cluster's. `identity` names a key in keys/ beside it. `timeout` bounds
    one request with all its retries, in seconds. No connection is made yet.
    """

    def __init__(
        self,
        mission: str | None = None,
        *,
        profile: str | os.PathLike[str] | None = None,
        identity: str = "agent",
        timeout: float = 8,
    ) -> None:
        mission = os.environ.get("CAIN_MISSION", "") if mission is None else mission
        if not valid_name(mission):
            raise ValueError("give the mission's id, of up to 64 of a-z 0-9 . _ -, or set CAIN_MISSION")
        if not 0 < timeout <= _DAY:
            raise ValueError("timeout must be above 0 seconds, and at most a day")
        loaded = Profile.load(profile)
        self._mission, self._identity = mission, identity
        self._cluster = Cluster(loaded, loaded.signer(identity), timeout)

    def __repr__(self) -> str:
        return f"<cain.{type(self).__name__} {self._identity} in {self._mission}>"

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the connections. Actions that are running can still renew and report."""
        self._cluster.close()

    def rules(self) -> int:
        """Ask the cluster which rules version is in force. An admin can raise it at any time."""
        # A node that knows only version 1 leaves it out.
        version = self._cluster.read("tenant").get("rules", 1)
        if type(version) is not int or version < 1:
            raise Unavailable("UNAVAILABLE", "a node reported a rules version that is not a positive integer")
        return version

    def action(
        self,
        action_class: str,
        resource: str,
        *,
        input: str | None = None,
        cost: Mapping[str, int] | None = None,
        data: Iterable[str] = (),
        step: str | None = None,
        context: Mapping[str, str] | None = None,
        wait: float = 300,
        on_wait: Callable[[ApprovalPending], object] | None = None,
        lease: float = 15,
    ) -> Action:
        """Describe an action. Entering the result asks for it, and raises unless it may run.

        `input` is the text that the cluster assesses and an approval covers. `cost` is held before the
        action runs. `wait` is how long to wait for approvals, and `lease` how long the action may run
        without reaching the cluster, in seconds.
        """
        if not 1 <= lease <= _DAY:
            raise ValueError("lease must be from 1 second to a day")
        if not wait >= 0:
            raise ValueError("wait must be 0 seconds or more")
        if inspect.iscoroutinefunction(on_wait):
            raise TypeError("on_wait is not awaited, so it must be a plain function")
        declared = checked_cost(cost or {})
        # An exhausted budget denies only the actions that need some of it.
        declared["runtime_ms"] = max(declared.get("runtime_ms", 0), 1)
        action = _without_none(
            {
                "class": action_class,
                "resource": resource,
                "cost": declared,
                "data": as_set("data", data) or None,
                "input_digest": None if input is None else input_digest(input),
            }
        )
        args = {"mission_id": self._mission, "action": action, "lease_ms": round(lease * 1000)}
        options = _without_none({"step": step, "context": dict(context) if context else None})
        return Action(Request(self._cluster, args | options, input), wait, on_wait)

    def governed(
        self,
        action_class: str,
        resource: str | Callable[..., str],
        *,
        input: str | Callable[..., str] | None = None,
        cost: Mapping[str, int] | Callable[..., Mapping[str, int]] | None = None,
        data: Iterable[str] = (),
        step: str | None = None,
        context: Mapping[str, str] | Callable[..., Mapping[str, str]] | None = None,
        wait: float = 300,
        on_wait: Callable[[ApprovalPending], object] | None = None,
        lease: float = 15,
    ) -> Callable[[F], F]:
        """Make each call of a function, plain or async, an action.

        `resource`, `input`, `cost` and `context` may be functions, which get the arguments that they name:

            @agent.governed("refund", lambda order: f"order:{order}")
            def refund(order, amount): ...
        """
        varying = {"resource": resource, "input": input, "cost": cost, "context": context}
        classifications = as_set("data", data)

        def action_for(arguments: dict[str, Any]) -> Action:
            values = {option: from_arguments(value, arguments) for option, value in varying.items()}
            return self.action(
                action_class,
                **values,
                data=classifications,
                step=step,
                wait=wait,
                on_wait=on_wait,
                lease=lease,
            )

        def decorate(function: F) -> F:
            check_parameters(function, varying)
            return govern(function, action_for)

        return decorate

    def delegate(
        self,
        name: str,
        *,
        classes: Iterable[str] | None = None,
        scope: Iterable[str] | None = None,
        budget: Mapping[str, int] | None = None,
        valid_for: float | None = None,
    ) -> "Delegate":
        """Give a new key part of this client's authority. None inherits a value, and empty allows nothing.

        `budget` has limits such as "max_actions". `valid_for` is in seconds. A name works once in a mission.
        """
        signer = Signer.generate()
        args = {
            "mission_id": self._mission,
            "name": name,
            "key": signer.key,
            "classes": None if classes is None else as_set("classes", classes),
            "scope": None if scope is None else as_set("scope", scope),
            "budget": None if budget is None else dict(budget),
            "expires_at": None if valid_for is None else int((time.time() + valid_for) * 1000),
        }
        self._cluster.do("delegation.create", _without_none(args))
        return Delegate(self, name, signer)

    def revoke(self, name: str) -> None:
        """End a delegation and all below it, and stop their actions."""
        self._cluster.do("delegation.revoke", {"mission_id": self._mission, "name": name})


class Delegate(Client):
    """A sub-agent's client, from `Client.delegate`. Leaving its `with` block revokes it."""

    def __init__(self, parent: Client, name: str, signer: Signer) -> None:
        self._mission, self._identity = parent._mission, name
        self._cluster = parent._cluster.signing_as(signer)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.revoke(self._identity)
        except Error as failure:
            if failure.code in _ALREADY_ENDED:
                return
            if error is None:
                raise
            error.add_note(f"the delegation {self._identity} may still be active: {failure}")
        finally:
            self.close()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a profile with this key alone, into a new or empty folder, for another process to use."""
        self._cluster.profile.save(Path(folder), self._identity, self._cluster.signer)


def _without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
