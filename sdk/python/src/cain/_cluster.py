"""Signed commands and reads, with failover. No single node is trusted about a command."""

import base64
import hashlib
import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from . import _cj1
from ._checkpoint import Checkpoints, Seen
from ._credential import Credential
from ._errors import ApprovalPending, Error, OutcomeUnknown, Refused, Unavailable
from ._failover import Answer, Call, Nodes
from ._fork import Forks
from ._http import COMMANDS, Endpoint, NoAnswer, NotSent
from ._profile import Profile
from ._receipt import Superseded, open_receipt
from ._signing import Signer, signed_bytes
from ._state import State, follow_rosters

_COMMAND_LIFETIME_MS = 60_000
_TOKEN_LIFETIME_MS = 600_000
_MAX_COMMAND_BYTES = 256 << 10
# Longer than a node's own wait for a leader, so that its definite "not applied" arrives in time.
_ATTEMPT_SECONDS = 3.5
_TRANSIENT = {"UNAVAILABLE", "OUTCOME_UNKNOWN", "RATE_LIMITED"}
_UNAUTHENTICATED = {"BAD_SIGNATURE", "UNKNOWN_KEY", "KEY_RETIRED", "WRONG_CLUSTER", "COMMAND_EXPIRED"}


@dataclass
class Command:
    """A signed request, which the cluster applies at most once however often it is sent."""

    op: str
    message: bytes = field(repr=False)
    body: bytes = field(repr=False)
    # A checkpoint from before any copy was sent.
    floor: Seen = field(repr=False)
    # The cluster counts a lease from a later moment than this, so ours ends first.
    prepared: float = field(default_factory=time.monotonic)
    # The copies that are on their way, or may have reached the log.
    unsettled: int = 0

    def add_copy(self) -> None:
        self.unsettled += 1


class Cluster:
    """A cluster as one key sees it. Safe for concurrent use."""

    def __init__(
        self, profile: Profile, signer: Signer, timeout: float, checkpoints: Checkpoints | None = None
    ) -> None:
        self.profile, self.signer, self.timeout = profile, signer, timeout
        # The credential that the signer is, or was delegated from.
        self.credential: Credential | None = None
        self.roster = profile.roster
        self._roster_lock = threading.Lock()
        self._nodes = Nodes(profile)
        first = profile.roster
        self._checkpoints = checkpoints or Checkpoints(State(profile.folder, first.cluster), first.digest)
        self._forks = Forks(self._checkpoints, self, self._nodes.endpoints)

    def signing_as(self, signer: Signer) -> "Cluster":
        other = Cluster(self.profile, signer, self.timeout, self._checkpoints)
        other.roster, other._nodes.preferred = self.roster, self._nodes.preferred
        other.credential = self.credential
        return other

    def executor(self) -> str:
        """Name the identity that alone may report this key's actions, if there is one."""
        return self.credential.executor if self.credential else ""

    def close(self) -> None:
        self._checkpoints.save()
        for endpoint in self._nodes.endpoints:
            endpoint.close()

    def prepare(self, op: str, args: dict[str, Any], text: str | None = None) -> Command:
        fields = {"op": op, "args": args, "nonce": secrets.token_urlsafe(18)}
        signed = self._sign("CAIN42/COMMAND/v1", _COMMAND_LIFETIME_MS, fields)
        message = signed_bytes(signed)
        if len(message) > _MAX_COMMAND_BYTES:
            raise Refused("TOO_LARGE", f"the command has {len(message)} bytes; the limit is 256 KiB")
        beside: dict[str, Any] = {} if text is None else {"input": text}
        return Command(op, message, _cj1.dumps({"command": signed, **beside}), self._checkpoints.last)

    def do(self, op: str, args: dict[str, Any]) -> dict[str, Any]:
        return self.send(self.prepare(op, args))

    def send(self, command: Command) -> dict[str, Any]:
        """Return the command's certified record. After OutcomeUnknown, send the same command again."""

        def exchange(endpoint: Endpoint, deadline: float, unwanted: threading.Event) -> dict[str, Any]:
            last = self._checkpoints.last
            accept = self._forks.on_proof(last.history, last.note)
            return endpoint.exchange(COMMANDS, command.body, "", deadline, unwanted, last.note, accept)

        if command.op == "invoke" and not command.unsettled:
            self._forks.check_before_action()
        before = self._checkpoints.last
        failure: Exception | None = None
        refusal: Refused | None = None  # It is final for one copy, but silent about the others.
        bad_endpoints = set()
        with Call(self._nodes, exchange, self.timeout, _ATTEMPT_SECONDS, command.add_copy) as call:
            for endpoint, answer in call:
                try:
                    record, message, receipt = self._open(command, answer)
                except (NoAnswer, Unavailable) as error:
                    failure = _more_informative(failure, error)
                except Refused as error:
                    failure = refusal = error
                    call.answered()
                except ValueError as error:
                    failure = ValueError(f"{endpoint.url} answered with no valid receipt: {error}")
                    # A superseded roster is a temporary state while the nodes learn of a new one.
                    if not isinstance(error, Superseded):
                        bad_endpoints.add(endpoint)
                    if len(bad_endpoints) == len(self._nodes.endpoints):
                        break
                else:
                    call.answered()
                    allows = command.op == "invoke" and record["code"] == "OK"
                    self._forks.check_receipt(receipt, command.floor, before, allows)
                    if record["code"] != "OK":
                        raise _refusal({**record, "message": message})
                    return record
        if command.unsettled:
            raise OutcomeUnknown(
                "OUTCOME_UNKNOWN", f"{command.op} may or may not have been applied ({failure})"
            )
        raise refusal or _unavailable(failure)

    def read(self, target: str, wait: float = 0) -> dict[str, Any]:
        """GET a view, which no certificate covers. The node may delay its reply for `wait`."""
        signed = self._sign("CAIN42/READ-TOKEN/v1", _TOKEN_LIFETIME_MS, {})
        token = base64.urlsafe_b64encode(_cj1.dumps(signed)).decode().rstrip("=")
        if wait > 0:
            target += f"?wait_ms={max(1, int(wait * 1000))}"

        def exchange(endpoint: Endpoint, deadline: float, unwanted: threading.Event) -> dict[str, Any]:
            return endpoint.exchange(f"/fabric/{target}", None, token, deadline, unwanted)

        failure: Exception | None = None
        with Call(self._nodes, exchange, self.timeout + wait, _ATTEMPT_SECONDS + wait) as call:
            for _, reply in call:
                try:
                    if isinstance(reply, NoAnswer):
                        raise reply
                    if reply["code"] != "OK":
                        raise self._uncertified(reply)
                    result = _cj1.field(reply, "result", dict)
                except (NoAnswer, Unavailable, ValueError) as error:
                    failure = _more_informative(failure, error)
                except Refused:
                    call.answered()
                    raise
                else:
                    call.answered()
                    return result
        raise _unavailable(failure)

    def update_roster(self) -> None:
        try:
            self._fetch_rosters()
        except ValueError as error:
            raise _unavailable(error) from None

    def _sign(self, domain: str, lifetime_ms: int, fields: dict[str, Any]) -> dict[str, Any]:
        scope = {"cluster": self.roster.cluster, "tenant": self.profile.tenant}
        expires_at = int(time.time() * 1000) + lifetime_ms
        return self.signer.sign(domain, {**fields, **scope, "expires_at": expires_at})

    def _open(self, command: Command, reply: Answer) -> tuple[dict[str, Any], object, dict[str, Any]]:
        """Return the record of whatever the cluster decided, the node's message, and the verified receipt.

        An exception concerns only this copy of the command.
        """
        if isinstance(reply, NoAnswer):
            if isinstance(reply, NotSent):
                command.unsettled -= 1
            raise reply
        replayed = reply["code"] == "REPLAY"
        if replayed:
            reply = _cj1.field(reply, "original", dict)
        elif reply["code"] != "OK" and not reply.get("ok") and reply.get(_receipt_field(reply)) is None:
            if reply["code"] != "OUTCOME_UNKNOWN":
                command.unsettled -= 1
            raise self._uncertified(reply)
        receipt = _cj1.field(reply, _receipt_field(reply), dict)
        record = self._certify(command, receipt)
        _add_details(record, receipt)
        message = reply.get("message") if reply.get("code") == record["code"] else None
        # That a command has expired, or its key retired, says nothing about another copy.
        if not replayed and record["code"] in _UNAUTHENTICATED:
            command.unsettled -= 1
            raise _refusal({**record, "message": message})
        return record, message, receipt

    def _certify(self, command: Command, receipt: dict[str, Any]) -> dict[str, Any]:
        if _cj1.field(receipt, "roster", int) > self.roster.seq:
            self._fetch_rosters()
        record = open_receipt(receipt, self.roster)
        # The refusal of a large command has only its digest.
        if "command_digest" in record and _cj1.field(record, "code", str) != "OK":
            short = _cj1.field(record, "command_digest", dict)
            digest = "sha256:" + hashlib.sha256(command.message).hexdigest()
            if short.get("key") != self.signer.key or short.get("digest") != digest:
                raise ValueError("its record is about another command")
            return record
        signed = _cj1.field(record, "command", dict)
        # The signed bytes don't depend on the signer, so the key is compared too.
        if signed.get("key") != self.signer.key or signed_bytes(signed) != command.message:
            raise ValueError("its record is about another command")
        if _cj1.field(record, "code", str) == "OK" and command.op == "invoke":
            if record.get("kind") != "TX_INTENT":
                raise ValueError("its record is not a TX_INTENT, which alone authorizes the action")
            _cj1.field(record, "authorization_id", str)
        return record

    def _uncertified(self, reply: dict[str, Any]) -> Error:
        error = _refusal(reply)
        # The cluster forgets the key of a credential that has ended.
        if self.credential and error.code == "UNKNOWN_KEY":
            why = "has expired, was revoked or ended with its mission, or else is for another cluster"
            message = f"the credential {self.credential.name} {why}; ask for a new one"
            return Refused("DELEGATION_ENDED", message)
        return Unavailable(error.code, error.message, error.details) if error.code in _TRANSIENT else error

    def _fetch_rosters(self) -> None:
        try:
            records = _cj1.field(self.read("rosters"), "rosters", list)
        except Error as error:  # This must not be mistaken for a refusal of the command.
            raise ValueError(f"its roster could not be fetched: {error}") from None
        with self._roster_lock:
            self.roster = follow_rosters(self.profile.folder, self.roster, records)


def _receipt_field(reply: dict[str, Any]) -> str:
    return "digest_receipt" if "digest_receipt" in reply else "receipt"


def _add_details(record: dict[str, Any], receipt: dict[str, Any]) -> None:
    """Give a refusal the details that a tenant with a retention keeps beside its record."""
    if "details" not in record or "details" not in receipt:
        return
    text = _cj1.field(receipt, "details", str)
    if "sha256:" + hashlib.sha256(text.encode()).hexdigest() != record.get("details_digest"):
        raise ValueError("its details are not those that the record has the digest of")
    record["details"] = _cj1.field(_cj1.loads(text), "details", dict)


def _refusal(source: dict[str, Any]) -> Refused:
    code, details, result = source["code"], source.get("details"), source.get("result")
    message = str(source.get("message") or "the cluster refused")
    details = details if isinstance(details, dict) else {}
    if code == "APPROVAL_REQUIRED" and isinstance(result, dict) and isinstance(result.get("request_id"), str):
        request = {"request_id": result["request_id"], "approvers": result.get("approvers", [])}
        if "groups" in result:
            request["groups"] = result["groups"]
        return ApprovalPending(code, message, details | request)
    return Refused(code, message, details)


def _more_informative(earlier: Exception | None, latest: Exception) -> Exception:
    """Pick the failure to report. A node's reply says more than another node's failure to answer."""
    return earlier if earlier and isinstance(latest, NoAnswer) else latest


def _unavailable(failure: Exception | None) -> Unavailable:
    if isinstance(failure, Unavailable) and failure.code == "RATE_LIMITED":
        return failure
    hint = "check that a majority is running and reachable"
    return Unavailable("UNAVAILABLE", f"no node could serve the request; {hint} ({failure})")
