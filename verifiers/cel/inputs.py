"""The parts of a step that an expression reads, named as in `tracekit.verifiers.inputs`."""

from collections.abc import Iterator

from tracekit.verifiers.cel.helpers import STEP_FUNCTIONS, TOOL_LOOKUPS, VARIABLES
from tracekit.verifiers.cel.syntax import Node, descend, literal, paths_read
from tracekit.verifiers.inputs import ANYTHING

UNTRUSTED_RESULT, UNTRUSTED_VALUE = "untrusted result", "untrusted value"
"""No parts of a step. They mark a rule that only text from an untrusted tool puts to the test."""

_READS = {
    "tool": ("tool",),
    "role": ("role",),
    "environment": ("facts",),
    "now": ("time",),
    "spent": ("spent", "calls"),
    "failures": ("tool", "args", "calls"),
    "untrusted": ("calls", "recalled", UNTRUSTED_RESULT),
    "result": ("result",),
    "failed": ("failed",),
    "text": ("text",),
    "latest": ("calls",),
    "calls": ("calls",),
    "last_message": ("messages",),
    "given": ("messages", "recalled"),
    "grounded": ("messages", "calls"),
    "from_untrusted": ("messages", "calls", "recalled", UNTRUSTED_VALUE),
    "effect": ("tool", "args"),
    "within": ("facts", "context.cwd"),
}
"""By variable or function. One that is left out is taken to read anything, which is safe."""


def inputs_of(root: Node) -> frozenset[str]:
    return frozenset([*_through_variables(root), *_through_functions(root)])


def _through_variables(root: Node) -> Iterator[str]:
    for path in paths_read(root):
        if path[0] in ("args", "context"):
            yield ".".join(path[:2])
        elif path[0] in VARIABLES:
            yield from _READS.get(path[0], (ANYTHING,))


def _through_functions(root: Node) -> Iterator[str]:
    for node in descend(root):
        function = node.call.function
        if function in TOOL_LOOKUPS and (tools := literal(node.call.args[0])):
            yield from (f"calls.{tool}" for tool in ([tools] if isinstance(tools, str) else tools))
        elif function in STEP_FUNCTIONS:
            yield from _READS.get(function, (ANYTHING,))
