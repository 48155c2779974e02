"""The name under which a tool in a namespace is gated and recorded."""

import warnings
from fnmatch import fnmatchcase

from tracekit.harness.door import Door
from tracekit.integrations.chat import Message


def gated_name(door: Door, namespace: str | None, name: str) -> str:
    """`namespace.name`, unless the guards know the tool only by its bare name."""
    if not namespace or namespace == name:  # the API repeats the name of a deferred tool there
        return name
    full, patterns = f"{namespace}.{name}", door.tool_patterns
    only_bare = [p for p in patterns if fnmatchcase(name, p) and not fnmatchcase(full, p)]
    only_full = [p for p in patterns if fnmatchcase(full, p) and not fnmatchcase(name, p)]
    if only_bare and only_full:
        warnings.warn(
            f"The guards name {min(only_full)}, so {full} is gated under its full name, and what "
            f"they say about {min(only_bare)} does not apply to it.",
            stacklevel=1,
        )
    return name if only_bare and not only_full else full


def with_gated_names(door: Door, message: Message) -> Message:
    """A reply whose calls have the names under which they will be proposed."""
    calls = message.get("tool_calls") or ()
    if not any("namespace" in call for call in calls):
        return message

    def renamed(call: Message) -> Message:
        name = gated_name(door, call.get("namespace"), call["function"]["name"])
        return {**call, "function": {**call["function"], "name": name}}

    return {**message, "tool_calls": [*map(renamed, calls)]}
