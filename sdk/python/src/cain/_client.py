"""An agent's, or a delegate's, view of one mission."""

import dataclasses
import inspect
import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from . import _cj1
from ._action import Action
from ._cluster import Cluster
from ._credential import Credential
from ._decorator import F, check_parameters, from_arguments, govern
from ._errors import ApprovalPending, Error, Refused, Unavailable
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

    A credential in $CAIN_CREDENTIAL replaces the key "agent", and gives the tenant and the default mission.
    """

    def __init__(
        self,
        mission: str | None = None,
        *,
        profile: str | os.PathLike[str] | None = None,
        identity: str = "agent",
        timeout: float = 8,
    ) -> None:
        text = os.environ.get("CAIN_CREDENTIAL") if identity == "agent" else None
        credential = Credential.parse(text, "CAIN_CREDENTIAL") if text else None
        if mission is None:
            mission = os.environ.get("CAIN_MISSION") or (credential.mission if credential else "")
        self._open(mission, profile, credential or identity, timeout)

    @staticmethod
    def from_credential(
        credential: str, *, profile: str | os.PathLike[str] | None = None, timeout: float = 8
    ) -> "Client":
        """Act with a credential, in its tenant and mission. The profile needs no keys."""
        parsed, client = Credential.parse(credential, "the credential"), Client.__new__(Client)
        client._open(parsed.mission, profile, parsed, timeout)
        return client

    def _open(
        self, mission: str, profile: str | os.PathLike[str] | None, who: Credential | str, timeout: float
    ) -> None:
        if not valid_name(mission):
            raise ValueError("give the mission's id, of up to 64 of a-z 0-9 . _ -, or set CAIN_MISSION")
        if not 0 < timeout <= _DAY:
            raise ValueError("timeout must be above 0 seconds, and at most a day")
        loaded = Profile.load(profile)
        if isinstance(who, Credential):
            loaded = dataclasses.replace(loaded, tenant=who.tenant)
            identity, signer, credential = who.name, Signer.from_seed(who.seed), who
        else:
            identity, signer, credential = who, loaded.signer(who), None
        self._mission, self._identity = mission, identity
        self._cluster = Cluster(loaded, signer, timeout)
        self._cluster.credential = credential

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
        if executor := self._cluster.executor():
            # The block would run, but its outcome could not be reported.
            why = f"only the executor {executor} may report this credential's actions; use its gateway"
            raise Refused("FORBIDDEN", why, {"names": [executor]})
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
        self._cluster.do("delegation.create", self._terms(name, signer, classes, scope, budget, valid_for))
        return Delegate(self, name, signer)

    def create_credential(
        self,
        name: str,
        *,
        classes: Iterable[str] | None = None,
        scope: Iterable[str] | None = None,
        budget: Mapping[str, int] | None = None,
        valid_for: float | None = None,
        executor: str | None = None,
    ) -> tuple[str, str]:
        """Delegate to a new credential. Return its full name, for `revoke`, and its secret text.

        `name` may repeat. `executor` alone reports its costs. The rest is as for `delegate`.
        """
        seed = secrets.token_bytes(32)
        args = self._terms(name, Signer.from_seed(seed), classes, scope, budget, valid_for)
        args |= _without_none({"credential": True, "executor": executor})
        result = _cj1.field(self._cluster.do("delegation.create", args), "result", dict)
        name, tenant = _cj1.field(result, "name", str), self._cluster.profile.tenant
        return name, Credential(seed, tenant, self._mission, name, result.get("executor", "")).text()

    def _terms(
        self,
        name: str,
        signer: Signer,
        classes: Iterable[str] | None,
        scope: Iterable[str] | None,
        budget: Mapping[str, int] | None,
        valid_for: float | None,
    ) -> dict[str, Any]:
        args = {
            "mission_id": self._mission,
            "name": name,
            "key": signer.key,
            "classes": None if classes is None else as_set("classes", classes),
            "scope": None if scope is None else as_set("scope", scope),
            "budget": None if budget is None else dict(budget),
            "expires_at": None if valid_for is None else int((time.time() + valid_for) * 1000),
        }
        return _without_none(args)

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
