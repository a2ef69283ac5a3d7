"""Runs each call of a function as an action."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from ._action import Action

F = TypeVar("F", bound=Callable[..., Any])

_current: ContextVar[Action] = ContextVar("cain.action")
_HINT = "so its work would run after the action had ended; use 'with client.action(...)' around that work"


def current_action() -> Action:
    """Return the action of the innermost running function that `Client.governed` decorates."""
    action = _current.get(None)
    if action is None:
        raise RuntimeError("no governed function is running")
    return action


def govern(function: F, action_for: Callable[[dict[str, Any]], Action]) -> F:
    """`action_for` gets the arguments of a call by name, defaults included."""
    for layer in (function, inspect.unwrap(function)):
        if inspect.isgeneratorfunction(layer) or inspect.isasyncgenfunction(layer):
            raise TypeError(f"a governed function cannot be a generator, {_HINT}")
    signature = inspect.signature(function)

    def action_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Action:
        bound = signature.bind(*args, **kwargs)  # A wrong call costs nothing.
        bound.apply_defaults()
        return action_for(dict(bound.arguments))

    def call(*args: Any, **kwargs: Any) -> Any:
        with action_of(args, kwargs) as action, _as_current(action):
            return _finished(function(*args, **kwargs))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        async with action_of(args, kwargs) as action:
            with _as_current(action):
                return _finished(await function(*args, **kwargs))

    return cast(F, functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call))


def from_arguments(value: Any, arguments: dict[str, Any]) -> Any:
    """Return value, or if it is a function, its result for the arguments that its parameters name."""
    if not callable(value):
        return value
    return value(**{name: arguments[name] for name in inspect.signature(value).parameters})


def check_parameters(function: Callable[..., Any], values: dict[str, Any]) -> None:
    known = inspect.signature(function).parameters
    for option, value in values.items():
        for name in inspect.signature(value).parameters if callable(value) else ():
            if name not in known:
                raise TypeError(f"{option} takes {name!r}, which is not a parameter of the governed function")


@contextlib.contextmanager
def _as_current(action: Action) -> Iterator[None]:
    token = _current.set(action)
    try:
        yield
    finally:
        _current.reset(token)


def _finished(result: Any) -> Any:
    if inspect.isgenerator(result) or inspect.iscoroutine(result):
        result.close()
    elif not inspect.isasyncgen(result):
        return result
    raise TypeError(f"a governed function returned a {type(result).__name__}, {_HINT}")
