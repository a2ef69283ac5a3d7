"""A delegate's key, tenant and mission as one string. docs/reference/formats.md has the format."""

import base64
import hashlib
import re
from dataclasses import dataclass, field

from ._errors import ProfileError
from ._signing import valid_name

_PREFIX = "cain_"
_FORMAT = b"\x01"
_SEED_END = 33
_CHECKSUM_BYTES = 4
_MAX_LENGTH = 1024


@dataclass(frozen=True)
class Credential:
    seed: bytes = field(repr=False)
    tenant: str
    mission: str
    name: str
    executor: str

    @staticmethod
    def parse(text: str, source: str) -> "Credential":
        """Errors name the source, and quote none of the text."""

        def invalid(why: str) -> ProfileError:
            return ProfileError("PROFILE_INVALID", f"{source} {why}")

        text = text.removeprefix("\ufeff").strip()
        if not text.startswith(_PREFIX):
            raise invalid(f"is not a CAIN credential, which starts with {_PREFIX}")
        encoded, data = text.removeprefix(_PREFIX), b""
        if len(encoded) > _MAX_LENGTH:
            raise invalid("is too long to be a CAIN credential")
        if re.fullmatch("[a-z2-7]+", encoded) and len(encoded) % 8 not in (1, 3, 6):
            data = base64.b32decode(encoded.upper() + "=" * (-len(encoded) % 8))[:-_CHECKSUM_BYTES]
        if len(data) <= _SEED_END or _encode(data) != text:
            raise invalid("is mistyped or cut short: its checksum does not match")
        names = data[_SEED_END:].decode("ascii", "replace").split(" ")
        if not data.startswith(_FORMAT) or len(names) != 4:
            raise invalid("has a format that this package does not know: upgrade it")
        tenant, mission, name, executor = names
        asked, _, number = name.partition("~")
        plain = (tenant, mission, asked, executor or asked)
        if not all(map(valid_name, plain)) or not re.fullmatch("[1-9][0-9]*", number):
            raise invalid("has an invalid name in it")
        return Credential(data[1:_SEED_END], tenant, mission, name, executor)

    def text(self) -> str:
        names = f"{self.tenant} {self.mission} {self.name} {self.executor}"
        return _encode(_FORMAT + self.seed + names.encode())


def _encode(data: bytes) -> str:
    checksum = hashlib.sha256(data).digest()[:_CHECKSUM_BYTES]
    return _PREFIX + base64.b32encode(data + checksum).decode().rstrip("=").lower()
