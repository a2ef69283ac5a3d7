"""A profile's folder, as cainctl writes it: profile.json, trust.json, perhaps a CA, and keys/."""

import contextlib
import os
import ssl
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import _cj1
from ._errors import ProfileError
from ._http import check_url
from ._roster import Roster
from ._signing import Signer, valid_name

_MAX_FILE_BYTES = 1 << 20
_CODE = "PROFILE_INVALID"


@dataclass(frozen=True)
class Profile:
    folder: Path
    endpoints: list[str]
    tenant: str
    trust: str
    roster: Roster
    ca: str
    tls: ssl.SSLContext

    @staticmethod
    def load(location: str | os.PathLike[str] | None) -> "Profile":
        path = Path(_default() if location is None else location).absolute()
        if path.is_dir():
            path /= "profile.json"
        with _reading(path) as text:
            fields = _cj1.loads(text)
            endpoints = [check_url(url) for url in _cj1.field(fields, "endpoints", list)]
            cluster, tenant = _cj1.field(fields, "cluster", str), _cj1.field(fields, "tenant", str)
            ca_name = _cj1.field({"ca": "", **fields}, "ca", str)
            # A misspelt "ca" would otherwise leave the system's roots in force.
            if unknown := fields.keys() - {"endpoints", "cluster", "tenant", "ca"}:
                raise ValueError(f"the field {min(unknown)!r} is unknown")
            if not endpoints or not valid_name(tenant):
                raise ValueError("it needs at least one endpoint, and a tenant with a valid name")
        with _reading(path.parent / "trust.json") as trust:
            roster = Roster.first(_cj1.loads(trust))
            if roster.cluster != cluster:
                raise ValueError(f"it is for the cluster {roster.cluster}, but the profile names {cluster!r}")
        tls, ca = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ""
        if ca_name:
            with _reading(path.parent / ca_name) as ca:
                tls.load_verify_locations(cadata=ca.encode("ascii", "ignore").decode())
        elif any(url.startswith("https:") for url in endpoints):
            tls.load_default_certs()
        return Profile(path.parent, endpoints, tenant, trust, roster, ca, tls)

    def signer(self, identity: str) -> Signer:
        if not valid_name(identity):
            raise ProfileError(_CODE, "the identity is not a name; give that of a file in the folder keys")
        with _reading(self.folder / "keys" / identity) as text:
            return Signer.parse(text)

    def save(self, folder: Path, identity: str, signer: Signer) -> None:
        """Write a profile that holds this one key."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError(f"{folder} is not empty; a delegate needs a folder with no other key in it")
        fields = {"endpoints": self.endpoints, "cluster": self.roster.cluster, "tenant": self.tenant}
        if self.ca:
            fields["ca"] = "ca.pem"
            _create(folder / "ca.pem", self.ca.encode())
        (folder / "keys").mkdir(mode=0o700)
        _create(folder / "keys" / identity, signer.export())
        _create(folder / "trust.json", self.trust.encode())
        _create(folder / "profile.json", _cj1.dumps(fields))


def _default() -> Path:
    if named := os.environ.get("CAIN_PROFILE"):
        return Path(named)
    if sys.platform == "darwin":
        settings = Path.home() / "Library/Application Support"
    else:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    if not (settings / "cain/dev").exists():
        hint = "start one with 'cainnode dev', or name yours with profile= or CAIN_PROFILE"
        raise ProfileError(_CODE, f"no cluster is set up; {hint}")
    return settings / "cain/dev"


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[str]:
    """Yield a file's text, and attribute to that file any error that the block raises."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
        # A decoding error would carry the file's bytes, which may be a key.
        text = data.decode("utf-8-sig", "replace")
        if "\ufffd" in text:
            raise ValueError("it is not UTF-8")
        yield text.replace("\r\n", "\n").strip() + "\n"
    except (OSError, ValueError) as error:
        raise ProfileError(_CODE, f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _create(path: Path, data: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
