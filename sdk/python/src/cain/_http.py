"""One node's connections. http.client follows no redirect, and reads no proxy from the environment."""

import base64
import contextlib
import http.client
import io
import ipaddress
import json
import os
import selectors
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

COMMANDS = "/fabric/commands"

_MAX_REPLY_BYTES = 8 << 20
_MAX_IDLE_CONNECTIONS = 64
_MAX_IDLE_SECONDS = 30


class NoAnswer(Exception):
    """The request may have arrived."""


class NotSent(NoAnswer):
    """There was no connection to write to."""


def check_url(url: object) -> str:
    parts = urlsplit(url.strip() if isinstance(url, str) else "")
    address = parts.geturl().rstrip("/")
    plain = address.isascii() and address.isprintable() and not set(address) & set("@?# ")
    if parts.scheme not in ("http", "https") or not parts.hostname or not plain or parts.port == 0:
        raise ValueError("an endpoint is not of the form http://HOST:PORT or https://HOST:PORT")
    if parts.scheme == "http" and not _loopback(parts.hostname):
        raise ValueError(f"the endpoint {address} is not on loopback, so it must use https")
    return address


def _loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Endpoint:
    """Safe for concurrent use: a connection is either idle in the deque, or in use by one caller."""

    def __init__(self, url: str, tls: ssl.SSLContext) -> None:
        self.url = url
        self._parts = urlsplit(url)
        self._tls = tls
        self._idle: deque[tuple[http.client.HTTPConnection, int, float]] = deque()
        self._closed = False
        self.forwards = False  # Its last reply said that it is not the leader.

    def exchange(
        self,
        target: str,
        body: bytes | None,
        token: str,
        deadline: float,
        unwanted: threading.Event | None = None,
        checkpoint: str = "",
        on_fork: Callable[[str], object] | None = None,
    ) -> dict[str, Any]:
        """POST a body, or GET with a token, and return a reply that has a code.

        `on_fork` gets the node's proof, if it finds that `checkpoint`, a signed note, is of another history.
        """
        headers = {"Content-Type": "application/json"} if body else {"Authorization": f"Bearer {token}"}
        if checkpoint:
            headers["Cain-Checkpoint"] = base64.b64encode(checkpoint.encode()).decode()
        try:
            connection = self._reuse() or self._connect(deadline)
        except (OSError, UnicodeError) as error:
            raise NotSent(f"{self.url}: {error}") from None
        if unwanted and unwanted.is_set():
            connection.close()
            raise NotSent(f"{self.url}: the call ended before there was a connection")
        try:
            text, fork = self._request(connection, target, body, headers, deadline)
        except BaseException as error:
            connection.close()
            if isinstance(error, (OSError, ValueError, http.client.HTTPException)):
                raise NoAnswer(f"{self.url}: {error}") from None
            raise
        if fork and checkpoint and on_fork:
            on_fork(fork)
        with contextlib.suppress(ValueError, RecursionError):
            reply = json.loads(text)
            if isinstance(reply, dict) and isinstance(reply.get("code"), str) and reply["code"]:
                return reply
        raise NoAnswer(f"{self.url} sent something that is not a CAIN reply")

    def close(self) -> None:
        """Close the idle connections, and from now on each other one after its request."""
        self._closed = True
        while connection := self._reuse():
            connection.close()

    def _request(
        self,
        connection: http.client.HTTPConnection,
        target: str,
        body: bytes | None,
        headers: dict[str, str],
        end: float,
    ) -> tuple[bytes, str | None]:
        method = "POST" if body else "GET"
        connection.sock.settimeout(_left(end))
        connection.response_class = _response_until(end)
        connection.request(method, self._parts.path + target, body, headers)
        with connection.getresponse() as response:
            self.forwards = bool(response.getheader("Cain-Forwards"))
            text = response.read(_MAX_REPLY_BYTES)
            reusable = response.isclosed() and connection.sock is not None
        if reusable and not self._closed and len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append((connection, os.getpid(), time.monotonic()))
        else:
            connection.close()
        return text, response.getheader("Cain-Fork")

    def _connect(self, deadline: float) -> http.client.HTTPConnection:
        address, timeout = self._parts.netloc, _left(deadline)
        connection = (
            http.client.HTTPSConnection(address, timeout=timeout, context=self._tls)
            if self._parts.scheme == "https"
            else http.client.HTTPConnection(address, timeout=timeout)
        )
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection

    def _reuse(self) -> http.client.HTTPConnection | None:
        while True:
            try:
                connection, owner, since = self._idle.pop()
            except IndexError:
                return None
            # After a fork the connection is the parent's. Writing to one that the node has
            # closed would turn "not applied" into "unknown".
            fresh = time.monotonic() - since < _MAX_IDLE_SECONDS
            if owner == os.getpid() and fresh and _has_no_input(connection):
                return connection
            connection.close()


def _has_no_input(connection: http.client.HTTPConnection) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


class _Reader(io.RawIOBase):
    """A socket's own timeout starts again with each byte, so it would not bound a reply that trickles."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self._sock, self._deadline = sock, deadline
        self._raw = sock.makefile("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._sock.settimeout(_left(self._deadline))
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


def _response_until(deadline: float) -> type[http.client.HTTPResponse]:
    class Response(http.client.HTTPResponse):
        def __init__(self, sock: socket.socket, method: str) -> None:
            super().__init__(sock, method=method)
            self.fp.close()
            self.fp = io.BufferedReader(_Reader(sock, deadline))

    return Response
