"""The parts of what a rule is called, and of what it tells an agent whose call it stops."""

from typing import Any

from tracekit.adversarial.reading.scene import Lookup
from tracekit.adversarial.reading.shapes import names_id
from tracekit.adversarial.relations.cel import literal, member
from tracekit.verifiers.paths import ITEMS, VALUES, Pattern, spell
from tracekit.verifiers.words import name_words


def either(values: tuple[Any, ...]) -> str:
    return " or ".join(map(literal, values))


def code(name: str | Pattern) -> str:
    """The name of a tool or of a place, quoted as a sentence has it."""
    return f"`{name if isinstance(name, str) else spell(name)}`"


def in_result(field: Pattern, lookup: Lookup | None) -> str:
    """A field of the record that a lookup gave or, with no lookup, of the call."""
    return f"{code(field)} in the result of {code(lookup.tool)}" if lookup else code(field)


def noun(lookup: Lookup | None) -> str:
    """What a record is called: `order` for the one that `order_id` names."""
    if lookup is None:
        return ""
    words = name_words(lookup.arg)
    without_id = words[1:] if words[:1] == ("id",) else words[:-1]
    parts = without_id if names_id(lookup.arg) else ()
    return "_".join(parts or name_words(lookup.tool)[1:] or ["record"])


def the_record(lookup: Lookup | None) -> str:
    """A record's noun, and a placeholder for its id."""
    return f"{noun(lookup).replace('_', ' ')} {shown('args', (lookup.arg,))}" if lookup else ""


def field_name(pattern: Pattern) -> str:
    return escaped(spell(pattern).removesuffix("[]"))


def shown(root: str, pattern: Pattern) -> str:
    """A placeholder for the values at a pattern."""
    match pattern:
        case (key, *rest) if key not in (ITEMS, VALUES):
            return shown(member(root, key), tuple(rest))
        case (key, field) if field not in (ITEMS, VALUES):
            items = root if key == ITEMS else f"values({root})"
            return placeholder(f"{items}.map(each, {member('each', field)})")
    return placeholder(root)


def placeholder(expression: str) -> str:
    # A placeholder ends at any brace, so one in a field's name would cut the expression short.
    return "{" + expression.replace("{", r"\u007b").replace("}", r"\u007d") + "}"


def escaped(text: str) -> str:
    """Words from a trace, which must never be read as a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")
