"""The chain of admin-signed rosters that says whose signatures count. Failures raise ValueError."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from ._cj1 import field
from ._signing import decode64, digest, public_key, signed_bytes, valid_name, verify

_DOMAIN = "CAIN42/ROSTER/v1"
_FIELDS = {"admins", "cluster", "nodes", "prev_digest", "seq"}
_MAX_NODES = 16
_MAX_ADMINS = 64


@dataclass(frozen=True)
class Roster:
    cluster: str
    seq: int
    prev_digest: str
    admins: frozenset[bytes]
    nodes: dict[str, bytes]
    signer: bytes
    digest: str
    record: object = dataclasses.field(default=None, compare=False, repr=False)
    previous: "Roster | None" = dataclasses.field(default=None, compare=False, repr=False)

    @staticmethod
    def first(record: object) -> "Roster":
        roster = _open(record)
        if roster.seq != 1 or roster.prev_digest:
            raise ValueError("trust must start at the cluster's first roster")
        if roster.signer not in roster.admins:
            raise ValueError("the first roster is not signed by one of its own admins")
        return roster

    def extend(self, record: object) -> "Roster":
        roster = _open(record)
        if roster.signer not in self.admins:
            raise ValueError(f"the new roster is not signed by an admin of roster {self.seq}")
        if (roster.cluster, roster.seq, roster.prev_digest) != (self.cluster, self.seq + 1, self.digest):
            raise ValueError(f"the new roster does not follow roster {self.seq}")
        if len(roster.nodes.items() ^ self.nodes.items()) > 1:
            raise ValueError("the new roster adds or removes more than one node")
        return dataclasses.replace(roster, previous=self)

    def follow(self, records: list[object]) -> "Roster":
        """Return the longer of this chain and records, which must agree wherever both have a roster."""
        for known, record in zip(self.chain(), records, strict=False):
            if digest(signed_bytes(record)) != known.digest:
                why = "a removed admin may have signed it"
                raise ValueError(f"roster {known.seq} is not the one that is already known; {why}")
        roster = self
        for record in records[self.seq :]:
            roster = roster.extend(record)
        return roster

    def chain(self) -> list["Roster"]:
        return [self, *self.earlier()][::-1]

    def earlier(self) -> Iterator["Roster"]:
        roster = self
        while roster.previous:
            yield (roster := roster.previous)


def _open(record: object) -> Roster:
    """Check a roster by itself, and leave to the caller whether its signer may sign it."""
    body, message = field(record, "body", dict), signed_bytes(record)
    if field(record, "domain", str) != _DOMAIN or body.keys() != _FIELDS:
        raise ValueError("the record is not a roster")
    signer = public_key(field(record, "key", str))
    if not verify(signer, message, decode64(field(record, "sig", str))):
        raise ValueError("the roster's signature is wrong")
    admins, nodes = field(body, "admins", list), field(body, "nodes", list)
    if not (1 <= len(admins) <= _MAX_ADMINS and 1 <= len(nodes) <= _MAX_NODES):
        raise ValueError(f"a roster needs 1 to {_MAX_ADMINS} admins and 1 to {_MAX_NODES} nodes")
    roster = Roster(
        cluster=field(body, "cluster", str),
        seq=field(body, "seq", int),
        prev_digest=field(body, "prev_digest", str),
        admins=frozenset(map(public_key, admins)),
        nodes={field(node, "id", str): public_key(field(node, "key", str)) for node in nodes},
        signer=signer,
        digest=digest(message),
        record=record,
    )
    if not all(map(valid_name, [roster.cluster, *roster.nodes])):
        raise ValueError("the roster has an invalid name")
    # One machine must not count as two voters, nor a node sign rosters.
    if len({*roster.admins, *roster.nodes.values()}) != len(admins) + len(nodes):
        raise ValueError("the roster lists a node or a key twice")
    return roster
