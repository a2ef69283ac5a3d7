"""What the package raises."""

from collections.abc import Mapping
from typing import Any


def inert(text: str) -> str:
    """Blank out control characters, since no certificate covers a node's words."""
    return "".join(c if c.isprintable() else " " for c in text[:2000])


class Error(Exception):
    """The base of this package's errors. `code` is stable; `message` is for people, and safe to print."""

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        self.code = inert(code)
        self.message = inert(message)
        self.details = dict(details or {})
        super().__init__(self.code, self.message)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Refused(Error):
    """The cluster said no, with any code that this package does not otherwise know."""


class ApprovalPending(Refused):
    """The action still awaits approval. `details` has `request_id` and `approvers`."""


class Unavailable(Error):
    """No node could serve the request, and it was certainly not applied."""


class OutcomeUnknown(Error):
    """The request may have been applied, but no valid certificate arrived."""


class Stopped(Error):
    """An action's leave to run ended before the action did."""


class ProfileError(Error):
    """A profile, trust file, CA or key cannot be used."""
