"""The canonical name of a file or a URL in missions, so that another spelling cannot bypass a rule."""

import errno
import ipaddress
import os
import posixpath
import re
from urllib.parse import quote, unquote, unquote_to_bytes

_MAX_LINKS = 40
_MAX_BYTES = 4096
_MAX_SEGMENTS = 128
_DEFAULT_PORTS = {"http": 80, "https": 443}
_URL = re.compile(
    r"(?P<scheme>https?)://(?:[\w.~!$&'()*+,;=:%@-]*@)?(?P<host>[\w.-]+|\[[0-9a-f:]+\])"
    r"(?::(?P<port>[0-9]{0,10}))?(?P<path>/[^?#]*)?(?:[?#].*)?",
    re.ASCII | re.IGNORECASE,
)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def file_resource(path: str | os.PathLike[str]) -> str:
    """Name the file that the system would reach by path, which need not exist, as "file:/...".

    Raises ValueError or OSError for a path that cannot be named or followed.
    """
    name = os.fspath(path)
    if not name:
        raise ValueError("the path is empty")
    return _checked("file:" + _resolve(name if os.path.isabs(name) else f"{os.getcwd()}/{name}"))


def _resolve(path: str) -> str:
    """os.path.realpath ignores loops and unreadable folders, and the links after them."""
    resolved, rest, links = "/", path, 0
    while rest:
        name, _, rest = rest.partition("/")
        following = posixpath.normpath(posixpath.join(resolved, name))
        try:
            target = os.readlink(following)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOENT, errno.ENOTDIR):
                raise
            resolved = following
            continue
        if (links := links + 1) > _MAX_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        if os.path.isabs(target):
            resolved = "/"
        rest = f"{target}/{rest}"
    return resolved


def url_resource(url: str) -> str:
    """Name an http or https URL as "net:...", without user, default port, query, fragment or last slash.

    Raises ValueError for a URL that servers or parsers could read in different ways.
    """
    # No message repeats the URL, which may hold a password. Browsers read a backslash as a slash.
    parts = None if "\\" in url or _UNPRINTABLE.search(url) else _URL.fullmatch(url)
    if parts is None:
        raise ValueError("the address is not a plain http or https URL with an ASCII host")
    default = _DEFAULT_PORTS[parts["scheme"].lower()]
    host, port = parts["host"].lower().removesuffix("."), int(parts["port"] or default)
    if port > 65535 or not _plain_host(host):
        raise ValueError("the address's host or port is not in canonical form")
    return _checked(f"net:{host}{'' if port == default else f':{port}'}{_url_path(parts['path'] or '')}")


def _plain_host(host: str) -> bool:
    try:
        if host.startswith("["):
            address = ipaddress.IPv6Address(host[1:-1])
            return address.ipv4_mapped is None and host == f"[{address}]"
        labels = host.split(".")
        # Resolvers read "2130706433" and "0x7f.1" as addresses.
        if labels[-1].isdigit() or labels[-1].startswith("0x"):
            ipaddress.IPv4Address(host)
        return all(labels)
    except ValueError:
        return False


def _url_path(path: str) -> str:
    if re.search(r"%(?![0-9a-fA-F]{2})", path):
        raise ValueError("the address has a stray % in its path")
    if not re.fullmatch(r"[\w.~!$&'()*+,;=:@\[\]%/-]*", path, re.ASCII):
        path = quote(unquote_to_bytes(path), safe="$&+,/:;=@")
    if "//" in path and ".." in path:  # Servers disagree on whether "a//.." leaves a.
        raise ValueError('the address has both "//" and ".." in its path')
    path = posixpath.normpath("/" + path.lstrip("/")).removesuffix("/")
    for piece in re.split(r"[/\\]", unquote(path))[1:]:
        if piece.partition(";")[0] in ("", ".", ".."):
            raise ValueError('the address has a disguised empty, "." or ".." segment')
    return path


def _checked(resource: str) -> str:
    if _UNPRINTABLE.search(resource):
        raise ValueError("the resource has a control character, or is not UTF-8")
    if len(resource.encode()) > _MAX_BYTES or resource.count("/") > _MAX_SEGMENTS:
        raise ValueError(f"the resource has over {_MAX_BYTES} bytes or {_MAX_SEGMENTS} segments")
    return resource
