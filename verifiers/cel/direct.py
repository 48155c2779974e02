"""Turns the common part of CEL into Python, which spares converting values for the library.

The library defines what an expression means. Whatever is not plainly the same here is left to it:
an expression with any other construct when it is compiled, and an unusual value when it is run.

No text of a rule enters the source that is written here. Its names, fields and literals are all
constants, which the source refers to by number.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

from tracekit.verifiers.cel import operations
from tracekit.verifiers.cel.helpers import FUNCTIONS
from tracekit.verifiers.cel.operations import OPERATIONS, Unsure, helper
from tracekit.verifiers.cel.syntax import Node, children, literal

Items = dict[str, str]
"""The variables of the loops under way, each with its name in the source."""

_NULL = b"\x08\x00"
"""The constant `null`, serialized."""
_MOST_ITEMS = 5_000
"""Past this many turns of loops the library takes over, so that its own budget decides."""
_IN_SCOPE = ("Unevaluable", "Unsure", "field", "flag", "has", "no_value", "usual")


def compile_directly(root: Node) -> Callable[[dict[str, Any]], Any] | None:
    """A function of the variables that gives the value, or raises `Unsure` or `Unevaluable`."""
    source = _Source()
    try:
        with source.block("def evaluate(variables):"):
            source.add("turns = 0")
            value = source.value(root, {})
            source.add(f"return {value} if type({value}) is bool else usual({value})")
        code = compile("\n".join(source.lines), "<rule>", "exec")
    except (Unsure, SyntaxError, RecursionError):  # Python nests blocks only 20 deep
        return None
    names = {name: getattr(operations, name) for name in _IN_SCOPE} | source.constants
    exec(code, names)
    evaluate: Callable[[dict[str, Any]], Any] = names["evaluate"]
    return evaluate


class _Source:
    """Writes statements. Each method that takes a node gives the name that then has its value."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {}
        self._depth, self._numbers = 0, count()

    def add(self, line: str) -> None:
        self.lines.append(" " * self._depth + line)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.add(header)
        self._depth += 1
        yield
        self._depth -= 1

    def _constant(self, value: Any) -> str:
        self.constants[name := f"c{next(self._numbers)}"] = value
        return name

    def _assign(self, expression: str) -> str:
        self.add(f"{(name := f'v{next(self._numbers)}')} = {expression}")
        return name

    def value(self, node: Node, items: Items) -> str:
        if node.HasField("ident"):
            return items.get(node.ident.name) or self._variable(node.ident.name)
        if node.HasField("select"):
            of, key = self.value(node.select.operand, items), self._constant(node.select.field)
            if node.select.test_only:
                return self._assign(f"has({of}, {key})")
            is_there = f"type({of}) is dict and {key} in {of}"
            return self._assign(f"{of}[{key}] if {is_there} else field({of}, {key})")
        if node.HasField("call"):
            return self._call(node, items)
        if node.HasField("loop"):
            return self._loop(node.loop, items)
        if (value := literal(node)) is not None:
            return self._constant(value)
        if node.HasField("list"):
            return self._assign(f"[{self._values(list(node.list.elements), items)}]")
        raise Unsure

    def _values(self, nodes: list[Node], items: Items) -> str:
        return ", ".join(self.value(node, items) for node in nodes)

    def _variable(self, name: str) -> str:
        key = self._constant(name)
        self.add(f"if {key} not in variables: raise Unevaluable(no_value({key}))")
        return self._assign(f"variables[{key}]")

    def _call(self, node: Node, items: Items) -> str:
        name, args = "." * node.call.HasField("target") + node.call.function, children(node)
        if name in ("_==_", "_!=_") and args[1].constant.SerializeToString() == _NULL:
            operand = self.value(args[0], items)
            return self._assign(f"(usual({operand}) is None) is {name == '_==_'}")
        if name in ("_&&_", "_||_"):
            return self._junction(name == "_||_", args, items)
        if name == "_?_:_":
            return self._choice(args, items)
        function = partial(helper, name) if name in FUNCTIONS else OPERATIONS.get((name, len(args)))
        if function is None:
            raise Unsure
        if name != "_==_":
            return self._assign(f"{self._constant(function)}({self._values(args, items)})")
        a, b = (self.value(arg, items) for arg in args)  # most of what loops do is to compare ids
        are_plain = f"type({a}) is str is type({b}) and {a}.isascii() and {b}.isascii()"
        return self._assign(f"{a} == {b} if {are_plain} else {self._constant(function)}({a}, {b})")

    def _choice(self, args: list[Node], items: Items) -> str:
        condition, result = self.value(args[0], items), self._assign("None")
        for header, branch in ((f"if flag({condition}):", args[1]), ("else:", args[2])):
            with self.block(header):
                self.add(f"{result} = {self.value(branch, items)}")
        return result

    def _junction(self, decisive: bool, operands: list[Node], items: Items) -> str:
        """`||` or `&&`. An operand that is `decisive` settles it, even if another is an error."""
        result, failure = self._assign(str(not decisive)), self._assign("None")
        for operand in operands:
            with self.block(f"if {result} is not {decisive}:"):
                self._vote(operand, items, result, failure)
        self.add(f"if {failure} and {result} is not {decisive}: raise Unevaluable({failure})")
        return result

    def _vote(self, node: Node, items: Items, result: str, failure: str) -> None:
        with self.block("try:"):
            self.add(f"{result} = {self.value(node, items)}")
            self.add(f"if type({result}) is not bool: raise Unsure")
        self.add(f"except Unevaluable as error: {failure} = {failure} or str(error)")

    def _loop(self, loop: Node, items: Items) -> str:
        """The macros `all`, `exists`, `map` and `filter`, which the parser spells out as loops."""
        step = loop.step.call
        if loop.item.startswith("#") or loop.result.ident.name != loop.total or not step.args:
            raise Unsure
        listed, item = self.value(loop.items, items), self._assign("None")
        self.add(f"if type({listed}) is not list: raise Unsure")
        self.add(f"if (turns := turns + len({listed})) > {_MOST_ITEMS}: raise Unsure")
        header, inner = f"for {item} in {listed}:", {**items, loop.item: item}
        if step.function not in ("_&&_", "_||_"):
            return self._collected(header, step, inner)
        decisive = step.function == "_||_"
        result, failure = self._assign(str(not decisive)), self._assign("None")
        with self.block(header):
            self._vote(step.args[1], inner, result, failure)
            self.add(f"if {result} is {decisive}: break")
        self.add(f"if {failure} and {result} is not {decisive}: raise Unevaluable({failure})")
        return result

    def _collected(self, header: str, step: Node, items: Items) -> str:
        filters = step.function == "_?_:_"
        appending = step.args[1].call if filters else step
        if appending.function != "_+_" or len(appending.args[1].list.elements) != 1:
            raise Unsure
        result = self._assign("[]")
        with self.block("try:"), self.block(header):
            if filters:
                keeps = self.value(step.args[0], items)
                self.add(f"if {keeps} is False or not flag({keeps}): continue")
            self.add(f"{result}.append({self.value(appending.args[1].list.elements[0], items)})")
        # Which of several errors in a filter is reported is the library's to say.
        self.add(f"except Unevaluable: raise {'Unsure' * filters}")
        return result
