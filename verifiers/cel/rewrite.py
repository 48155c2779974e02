"""Changes to a syntax tree that make CEL safe and plain on JSON, whose types nobody declared."""

from collections.abc import Callable
from functools import cache

from tracekit.verifiers.cel.syntax import Node, Tree, descend, literal
from tracekit.verifiers.cel.values import plain_text

_ARITHMETIC = {"_+_": "+", "_-_": "-", "_*_": "*", "_/_": "/", "_%_": "%"}

# CEL refuses 30 + 49.5 and makes 7 / 2 three, but JSON does not tell 7 from 7.0.
_CALCULATE = """cel.bind(_a, A, cel.bind(_b, B,
    type(_a) in [int, double] && type(_b) in [int, double] ? _calculate("{0}", _a, _b) : _a {0} _b
))"""

# To CEL, "0" == 0 and null == 0 are simply false, which would let them past a rule that denies 0.
# Putting the two in order first is an error unless they are of one kind.
_COMPARE = {
    "_==_": "A < C ? false : A == B",
    "_!=_": "A < C ? true : A != B",
    "@in": "A < C ? A in B : A in B",
}

# double("nan") is NaN, of which every comparison is false. The second conversion is an error.
_TO_NUMBER = 'cel.bind(_a, double(A), math.isFinite(_a) ? _a : double("not a finite number"))'


def rewrite(root: Node, parse: Callable[[str], Tree]) -> None:
    """Mix whole and real numbers, and make a comparison with a literal of another kind an error."""
    for node in list(descend(root)):
        function, args = node.call.function, node.call.args
        if node.constant.HasField("text"):
            node.constant.text = plain_text(node.constant.text)
        elif function in _ARITHMETIC and not any(arg.HasField("list") for arg in args):
            template = _CALCULATE.format(_ARITHMETIC[function])
            _graft(node, _parsed(parse, template), A=args[0], B=args[1])
        elif function == "double" and literal(args[0]) is None:
            _graft(node, _parsed(parse, _TO_NUMBER), A=args[0])
        elif function in _COMPARE:
            field, value = args if function == "@in" or _is_field(args[0]) else args[::-1]
            if _is_field(field) and (sample := _sample(function, value)) is not None:
                _graft(node, _parsed(parse, _COMPARE[function]), A=field, B=value, C=sample)


def _is_field(node: Node) -> bool:
    """Whether a node reads a value as it is, where `has(...)` and `?.` make one of their own."""
    if node.HasField("select"):
        return not node.select.test_only and _is_field(node.select.operand)
    return _is_field(node.call.args[0]) if node.call.function == "_[_]" else node.HasField("ident")


def _sample(function: str, node: Node) -> Node | None:
    """A literal of the one kind that a field is being compared with, if there is one."""
    value = literal(node)
    if function != "@in":
        return node if isinstance(value, str | int | float) else None
    kinds = {type(item) for item in value} if isinstance(value, list) else set()
    one_kind = kinds and (kinds <= {int, float} or kinds == {str})
    return node.list.elements[0] if one_kind else None


@cache
def _parsed(parse: Callable[[str], Tree], template: str) -> Node:
    return parse(template).root


def _graft(node: Node, template: Node, **parts: Node) -> None:
    filled = type(node)()
    filled.CopyFrom(template)
    for slot in [slot for slot in descend(filled) if slot.ident.name in parts]:
        slot.CopyFrom(parts[slot.ident.name])
    node.CopyFrom(filled)
