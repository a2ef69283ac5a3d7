"""Compares the package's public names with what has been promised. See docs/reference/compatibility.md."""

import ast
import inspect
import os
import unittest

import cain
from real import REPOSITORY

LIST = REPOSITORY / "testdata/surface/python.txt"
SPECIAL = {"__init__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__call__"}
# Only a Client makes these.
PRIVATE = ("cain.Action.__init__(", "cain.Delegate.__init__(")


def signature(function):
    """Leaves the annotations out, since each Python prints them in its own way."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def describe_class(name, cls):
    yield f"{name} class"
    for base in cls.__mro__[1:-1]:
        if not base.__name__.startswith("_"):
            yield f"{name} is a {base.__name__}"
    for owner in cls.__mro__:
        if not owner.__module__.startswith("cain"):
            continue
        for member in [*vars(owner), *inspect.get_annotations(owner), *assigned(owner)]:
            value = getattr(cls, member, None)
            if inspect.isroutine(value) and (member in SPECIAL or not member.startswith("_")):
                yield f"{name}.{member}{signature(value)}"
            elif not member.startswith("_"):
                yield f"{name}.{member} attribute"


def assigned(cls):
    """Names the attributes that a class's methods set on self."""
    for node in ast.walk(ast.parse(inspect.getsource(cls))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            if ast.unparse(node.value) == "self":
                yield node.attr


def facts():
    for name in cain.__all__:
        value = getattr(cain, name)
        if inspect.isclass(value):
            yield from describe_class(f"cain.{name}", value)
        else:
            yield f"cain.{name}{signature(value)}"


class Surface(unittest.TestCase):
    maxDiff = None

    def test_surface(self):
        offered = {fact for fact in facts() if not fact.startswith(PRIVATE)}
        if os.environ.get("UPDATE_SURFACE"):
            LIST.write_text("".join(fact + "\n" for fact in sorted(offered)))
        promised = set(LIST.read_text().splitlines())
        self.assertEqual(sorted(promised - offered), [], "BREAK: promised, but gone or changed")
        self.assertEqual(sorted(offered - promised), [], "ADDITION: run with UPDATE_SURFACE=1 to promise it")
