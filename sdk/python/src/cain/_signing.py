"""Ed25519 keys and signed records.

The cluster checks signatures by ZIP-215. For a key that `public_key` accepts, OpenSSL accepts a
subset of those, which includes every signature that an honest signer makes. A difference can only deny.
"""

import base64
import hashlib
import re
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from . import _cj1

_PREFIX = "ed25519:"
_P = 2**255 - 19
_D = -121665 * pow(121666, -1, _P) % _P


def valid_name(name: str) -> bool:
    return re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name) is not None


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def encode64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode64(text: str) -> bytes:
    """Accept one spelling only, so that equal bytes have equal text."""
    data = base64.b64decode(text, validate=True)
    if encode64(data) != text:
        raise ValueError("base64 is not in its standard form")
    return data


def signed_bytes(record: object) -> bytes:
    return _cj1.field(record, "domain", str).encode() + b"\n" + _cj1.dumps(_cj1.field(record, "body", dict))


def public_key(text: object) -> bytes:
    """Return a key's bytes. OpenSSL would take a key of small order, for which anyone can sign."""
    if isinstance(text, str) and text.startswith(_PREFIX):
        key = decode64(text.removeprefix(_PREFIX))
        if len(key) == 32 and _of_large_order(int.from_bytes(key, "little") % 2**255):
            return key
    raise ValueError("a key is not a usable Ed25519 key")


def _of_large_order(y: int) -> bool:
    xx = (y * y - 1) * pow(_D * y * y + 1, -1, _P) % _P  # RFC 8032, 5.1.3
    on_curve = y < _P and pow(xx, (_P - 1) // 2, _P) == 1
    # Orders 1 and 2 have x = 0, which is excluded above. Order 4 has y = 0, and order 8 doubles to that.
    return on_curve and y != 0 and (xx + y * y) % _P != 0


def verify(key: bytes, message: bytes, signature: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        return False
    return True


class Signer:
    """A private key."""

    def __init__(self, private: Ed25519PrivateKey) -> None:
        self._private = private
        raw = private.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
        self.key = _PREFIX + encode64(raw)

    @classmethod
    def generate(cls) -> "Signer":
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_seed(cls, seed: bytes) -> "Signer":
        return cls(Ed25519PrivateKey.from_private_bytes(seed))

    @classmethod
    def parse(cls, text: str) -> "Signer":
        try:
            private = serialization.load_ssh_private_key(text.encode(), None)  # type: ignore[attr-defined]
        except (ValueError, TypeError, UnsupportedAlgorithm):
            private = None
        if not isinstance(private, Ed25519PrivateKey):
            raise ValueError("it is not an Ed25519 private key in OpenSSH's format, without a passphrase")
        return cls(private)

    def export(self) -> bytes:
        return self._private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )

    def sign(self, domain: str, body: dict[str, Any]) -> dict[str, Any]:
        record = {"domain": domain, "body": body, "key": self.key}
        return {**record, "sig": encode64(self._private.sign(signed_bytes(record)))}
