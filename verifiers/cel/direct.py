"""Evaluates the common part of CEL in Python, which spares converting values for the library.

The library defines what an expression means. Whatever is not plainly the same here is left to it:
an expression with any other construct when it is compiled, and an unusual value when it is run.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tracekit.verifiers.cel.helpers import FUNCTIONS
from tracekit.verifiers.cel.operations import (
    OPERATIONS,
    Unevaluable,
    Unsure,
    field,
    flag,
    has,
    helper,
    usual,
)
from tracekit.verifiers.cel.syntax import Node, children, descend, literal

Variables = dict[str, Any]
Code = Callable[[Variables], Any]

_NULL = b"\x08\x00"
"""The constant `null`, serialized."""
_MOST_ITEMS, _ITEMS_SEEN = 5_000, "@items"
"""Past this many turns of loops the library takes over, so that its own budget decides."""


def compile_directly(root: Node) -> Code | None:
    """A function of the variables that gives the value, or raises `Unsure` or `Unevaluable`."""
    try:
        code = _code(root)
    except Unsure:
        return None
    has_loop = any(node.HasField("loop") for node in descend(root))

    def evaluate(variables: Variables) -> Any:
        value = code({**variables, _ITEMS_SEEN: [0]} if has_loop else variables)
        return value if type(value) is bool else usual(value)

    return evaluate


def _code(node: Node) -> Code:
    if node.HasField("ident"):
        return _variable(node.ident.name)
    if node.HasField("select") and not node.select.test_only:
        return _selection(node.select)
    if node.HasField("select"):
        operand, name = _code(node.select.operand), node.select.field
        return lambda variables: has(operand(variables), name)
    if node.HasField("call"):
        return _call(node)
    if node.HasField("loop"):
        return _loop(node.loop)
    if (value := literal(node)) is not None:
        return lambda _: value
    if node.HasField("list"):
        items = [_code(element) for element in node.list.elements]
        return lambda variables: [item(variables) for item in items]
    raise Unsure


def _variable(name: str) -> Code:
    def read(variables: Variables) -> Any:
        try:
            return variables[name]
        except KeyError:
            raise Unevaluable(f'UNKNOWN: No value with name "{name}" found in Activation') from None

    return read


def _selection(select: Node) -> Code:
    operand, root, name = _code(select.operand), select.operand.ident.name, select.field

    def read(variables: Variables) -> Any:
        value = variables[root] if root in variables else operand(variables)
        return value[name] if type(value) is dict and name in value else field(value, name)

    return read


def _call(node: Node) -> Code:
    name = "." * node.call.HasField("target") + node.call.function
    if name in ("_==_", "_!=_") and node.call.args[1].constant.SerializeToString() == _NULL:
        operand, wanted = _code(node.call.args[0]), name == "_==_"
        return lambda variables: (usual(operand(variables)) is None) is wanted
    args = [_code(child) for child in children(node)]
    if name in ("_&&_", "_||_"):
        return partial(_junction, name == "_||_", args)
    if name == "_?_:_":
        return lambda variables: args[1 if flag(args[0](variables)) else 2](variables)
    if name in FUNCTIONS:
        return lambda variables: helper(name, *[arg(variables) for arg in args])
    if (operation := OPERATIONS.get((name, len(args)))) is None:
        raise Unsure
    first, last = args[0], args[-1]
    if len(args) == 1:
        return lambda variables: operation(first(variables))
    return lambda variables: operation(first(variables), last(variables))


def _junction(decisive: bool, operands: Iterable[Code], variables: Variables) -> bool:
    """`||` or `&&`. One operand that is `decisive` settles it, even where another is an error."""
    failure = None
    for operand in operands:
        try:
            value = operand(variables)
        except Unevaluable as error:
            failure = failure or str(error)
            continue
        if value is decisive:
            return bool(value)
        if type(value) is not bool:
            raise Unsure
    if failure:
        raise Unevaluable(failure)
    return not decisive


def _loop(loop: Node) -> Code:
    """The macros `all`, `exists`, `map` and `filter`, which the parser has spelt out as loops."""
    name, step = loop.item, loop.step.call
    if name.startswith("#") or loop.result.ident.name != loop.total or not step.args:
        raise Unsure
    source, gather = _code(loop.items), _gathering(step)

    def run(variables: Variables) -> Any:
        items = source(variables)
        if type(items) is not list:
            raise Unsure
        seen = variables[_ITEMS_SEEN]
        seen[0] += len(items)
        if seen[0] > _MOST_ITEMS:
            raise Unsure
        return gather(name, items, variables.copy())

    return run


def _gathering(step: Node) -> Callable[[str, list[Any], Variables], Any]:
    if step.function in ("_&&_", "_||_"):
        return partial(_quantified, step.function == "_||_", _code(step.args[1]))
    keeps = _code(step.args[0]) if step.function == "_?_:_" else None
    appending = step.args[1].call if keeps else step
    if appending.function != "_+_" or len(appending.args[1].list.elements) != 1:
        raise Unsure
    return partial(_collected, keeps, _code(appending.args[1].list.elements[0]))


def _quantified(decisive: bool, test: Code, name: str, items: list[Any], inner: Variables) -> bool:
    try:
        for inner[name] in items:
            if (value := test(inner)) is decisive:
                return decisive
            if type(value) is not bool:
                raise Unsure
    except Unevaluable:  # another item may still settle it
        return _junction(decisive, (test for inner[name] in items), inner)
    return not decisive


def _collected(
    keeps: Code | None, make: Code, name: str, items: list[Any], inner: Variables
) -> list[Any]:
    if keeps is None:
        return [make(inner) for inner[name] in items]
    try:
        return [make(inner) for inner[name] in items if flag(keeps(inner))]
    except Unevaluable:  # which of several errors is reported is the library's to say
        raise Unsure from None
