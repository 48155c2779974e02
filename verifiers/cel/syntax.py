"""The syntax tree of an expression, and what the expression reads."""

from collections.abc import Iterator
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

Node = Any
"""A `cel.expr.Expr` message."""

Path = tuple[str, ...]
"""A variable and the fields below it, as in `("args", "amount")`."""

# The library hands its tree over as bytes and ships no classes for it. These are the fields of
# CEL's syntax.proto that are needed here; protobuf carries the others along unread.
_MESSAGES = {
    "Parsed": {2: "Expr expr"},
    "Expr": {
        3: "Constant constant",
        4: "Ident ident",
        5: "Select select",
        6: "Call call",
        7: "List list",
        8: "Struct struct",
        9: "Loop loop",
    },
    "Constant": {2: "bool flag", 3: "int64 whole", 5: "double real", 6: "string text"},
    "Ident": {1: "string name"},
    "Select": {1: "Expr operand", 2: "string field", 3: "bool test_only"},
    "Call": {1: "Expr target", 2: "string function", 3: "*Expr args"},
    "List": {1: "*Expr elements"},
    "Struct": {2: "*Entry entries"},
    "Entry": {3: "Expr key", 4: "Expr value"},
    "Loop": {
        1: "string item",
        2: "Expr items",
        3: "string total",
        4: "Expr start",
        5: "Expr condition",
        6: "Expr step",
        7: "Expr result",
    },
}
_FIELD_ACCESS = ("_[_]", "_[?_]", "_?._")


def _parsed_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="syntax.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declared in fields.items():
            kind, field_name = declared.lstrip("*").split()
            label = kinds.LABEL_REPEATED if declared[0] == "*" else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in _MESSAGES:
                field.type_name = kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Parsed"))


_Parsed = _parsed_class()


class Tree:
    """A parsed expression that can be changed and handed back to the library."""

    def __init__(self, serialized: bytes) -> None:
        self._envelope = any_pb2.Any.FromString(serialized)
        self._parsed = _Parsed.FromString(self._envelope.value)
        self.root: Node = self._parsed.expr

    def serialize(self) -> bytes:
        self._envelope.value = self._parsed.SerializeToString()
        return bytes(self._envelope.SerializeToString())


def children(node: Node) -> list[Node]:
    if node.HasField("select"):
        return [node.select.operand]
    if node.HasField("call"):
        return ([node.call.target] if node.call.HasField("target") else []) + list(node.call.args)
    if node.HasField("loop"):
        loop = node.loop
        return [loop.items, loop.start, loop.condition, loop.step, loop.result]
    pairs = [part for entry in node.struct.entries for part in (entry.key, entry.value)]
    return [*node.list.elements, *pairs]


def descend(node: Node) -> Iterator[Node]:
    """A node and all below it, children before their parent."""
    for child in children(node):
        yield from descend(child)
    yield node


def literal(node: Node) -> Any:
    """The boolean, number, string or list of these that a node spells out, or else None."""
    if node.HasField("list"):
        items = [literal(element) for element in node.list.elements]
        return None if None in items else items
    return next((value for _, value in node.constant.ListFields()), None)


def path_of(node: Node) -> Path | None:
    """The path that a node is, as `args.amount` and `args["amount"]` are."""
    if node.HasField("ident"):
        return (node.ident.name,)
    if node.HasField("select"):
        operand, field = node.select.operand, node.select.field
    elif node.call.function in _FIELD_ACCESS:
        operand, field = node.call.args[0], literal(node.call.args[1])
    else:
        return None
    start = path_of(operand) if isinstance(field, str) else None
    return None if start is None else (*start, field)


def paths_read(node: Node, bound: frozenset[str] = frozenset()) -> Iterator[Path]:
    """The paths that an expression reads, apart from those of its own loop variables."""
    if (path := path_of(node)) is not None:
        if path[0] not in bound:
            yield path
        return
    inner = bound | {node.loop.item, node.loop.total} if node.HasField("loop") else bound
    for position, child in enumerate(children(node)):
        # A loop's items and its start lie outside the reach of its variables.
        yield from paths_read(child, bound if position < 2 else inner)
