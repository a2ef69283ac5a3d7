"""What the package raises."""

from collections.abc import Mapping
from typing import Any


def sanitize(text: str) -> str:
    """Blank out control characters, since a node's messages are not certified."""
    return "".join(c if c.isprintable() else " " for c in text[:2000])


class Error(Exception):
    """The base of this package's errors. `code` is stable; `message` is for people, and safe to print."""

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        self.code = sanitize(code)
        self.message = sanitize(message)
        self.details = dict(details or {})
        super().__init__(self.code, self.message)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Refused(Error):
    """The cluster refused the request. This covers every code that has no class of its own."""


class ApprovalPending(Refused):
    """The action still awaits approval.

    `details` has `request_id`, `approvers` and, if some of them are enough, `groups`.
    """


class Unavailable(Error):
    """No node could serve the request, and it was certainly not applied."""


class OutcomeUnknown(Error):
    """The request may have been applied, but no valid certificate arrived."""


class Stopped(Error):
    """An action's authorization ended before the action did."""


class ProfileError(Error):
    """A profile, trust file, CA, key or credential cannot be used."""
