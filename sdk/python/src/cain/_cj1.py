"""CJ1: RFC 8785 canonical JSON whose only numbers are integers within ±(2^53−1)."""

import json
from typing import Any, TypeVar

MAX_INT = 2**53 - 1
_MAX_DEPTH = 32

T = TypeVar("T")


def dumps(value: object) -> bytes:
    """Return the canonical bytes, or raise ValueError."""
    text = json.dumps(_ordered(value, 0), ensure_ascii=False, separators=(",", ":"))
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ValueError("a string is not valid Unicode") from None


def loads(text: str) -> Any:
    """Read JSON that has a canonical form, or raise ValueError."""
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    dumps(value)
    return value


def field(value: object, name: str, kind: type[T]) -> T:
    """Return a member of a JSON object. The type must be exact, because True would be accepted as 1."""
    member: Any = value.get(name) if isinstance(value, dict) else None
    if not isinstance(member, kind) or type(member) is not kind:
        raise ValueError(f"{name} is missing, or is not of type {kind.__name__}")
    return member


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object repeats a key")
    return members


def _utf16(key: str) -> bytes:
    return key.encode("utf-16-be", "surrogatepass")


def _ordered(value: object, depth: int) -> object:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        if abs(value) > MAX_INT:
            raise ValueError("an integer is beyond 2^53-1")
        return value
    if depth >= _MAX_DEPTH:
        raise ValueError("the JSON is nested too deeply")
    if isinstance(value, list):
        return [_ordered(item, depth + 1) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        keys = sorted(value, key=_utf16)
        return {key: _ordered(value[key], depth + 1) for key in keys}
    raise ValueError(f"this {type(value).__name__} is not JSON of integers, strings and string keys")
