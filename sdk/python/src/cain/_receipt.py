"""Checks that a majority of a roster signed a journal that has a record. Failures raise ValueError."""

import hashlib
import re
from typing import Any

from . import _cj1
from ._roster import Roster
from ._signing import decode64, verify

_MAX_PROOF = 32 << 10
_PROOF = re.compile(
    r"c2sp\.org/tlog-proof@v1\nindex (?P<index>0|[1-9][0-9]{0,15})\n(?P<path>(?:\S{44}\n)*)\n"
    r"(?P<note>(?s:.*))"
)
_NOTE = re.compile(
    r"(?P<checkpoint>(?P<origin>\S+)\n(?P<size>[1-9][0-9]{0,15})\n(?P<root>\S{44})\n)\n"
    r"(?P<signatures>(?:— \S+ \S+\n)*)"
)


class Superseded(ValueError):
    """Nodes that were removed may still hold a majority of an earlier roster's keys."""


def open_receipt(receipt: object, roster: Roster) -> dict[str, Any]:
    """Return the record of a receipt that is valid under roster, the latest that is known."""
    seq, text = _cj1.field(receipt, "roster", int), _cj1.field(receipt, "proof", str)
    if 1 <= seq < roster.seq:
        raise Superseded(f"its roster {seq} is superseded by roster {roster.seq}")
    if seq != roster.seq:
        raise ValueError(f"its roster {seq} is not known")
    proof = _PROOF.fullmatch(text) if len(text) <= _MAX_PROOF else None
    if proof is None:
        raise ValueError("its proof is not a tlog-proof")
    size, root = open_checkpoint(proof["note"], roster)
    index, record = _cj1.field(receipt, "index", int), _cj1.field(receipt, "record", str)
    if index != int(proof["index"]):
        raise ValueError("its index is not its proof's")
    path = [decode64(line) for line in proof["path"].split()]
    if _root(record.encode(), index, size, path) != root:
        raise ValueError("its proof does not place the record in the signed journal")
    value = _cj1.loads(record)
    if not isinstance(value, dict):
        raise ValueError("its record is not an object")
    return value


def open_checkpoint(text: str, roster: Roster) -> tuple[int, bytes]:
    """Return the size and root in a note that a majority of the roster signed."""
    note = _NOTE.fullmatch(text)
    if note is None:
        raise ValueError("its proof is not a tlog-proof with a signed checkpoint")
    if note["origin"] != f"cain/{roster.cluster}":
        raise ValueError("its checkpoint is of another cluster")
    _check_majority(note["checkpoint"].encode(), note["signatures"], roster)
    return int(note["size"]), decode64(note["root"])


def is_consistent(old_size: int, old_root: bytes, size: int, root: bytes, path: list[bytes]) -> bool:
    """Check an RFC 6962 consistency proof, for 0 < old_size <= size."""
    left = list(path)

    def roots(old: int, new: int, leftmost: bool) -> tuple[bytes, bytes]:
        if old == new:
            subtree = old_root if leftmost else left.pop()
            return subtree, subtree
        split, sibling = 1 << ((new - 1).bit_length() - 1), left.pop()
        if old <= split:
            before, after = roots(old, split, leftmost)
            return before, _hash(b"\x01", after, sibling)
        before, after = roots(old - split, new - split, False)
        return _hash(b"\x01", sibling, before), _hash(b"\x01", sibling, after)

    try:
        whole = all(len(node) == 32 for node in (old_root, *path))
        return whole and roots(old_size, size, True) == (old_root, root) and not left
    except IndexError:
        return False


def _check_majority(checkpoint: bytes, lines: str, roster: Roster) -> None:
    signers = set()
    for line in lines.splitlines():
        _, node, encoded = line.split(" ")
        key, signature = roster.nodes.get(node), decode64(encoded)
        if key is None or signature[:4] != _hash(node.encode(), b"\n\x01", key)[:4]:
            continue
        if not verify(key, checkpoint, signature[4:]):
            raise ValueError(f"the signature of node {node} is wrong")
        signers.add(key)
    if 2 * len(signers) <= len(roster.nodes):
        raise ValueError(f"only {len(signers)} of {len(roster.nodes)} nodes signed its checkpoint")


def _root(leaf: bytes, index: int, size: int, path: list[bytes]) -> bytes | None:
    """Follow an inclusion proof, as RFC 9162 section 2.1.3.2 does."""
    if index >= size:
        return None
    node, last = _hash(b"\x00", leaf), size - 1
    for sibling in path:
        if last == 0 or len(sibling) != 32:
            return None
        if index % 2 or index == last:
            node = _hash(b"\x01", sibling, node)
            while index and not index % 2:
                index, last = index // 2, last // 2
        else:
            node = _hash(b"\x01", node, sibling)
        index, last = index // 2, last // 2
    return node if last == 0 else None


def _hash(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
