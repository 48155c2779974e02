"""What a rule is called, and what it tells an agent whose call it stops."""

from tracekit.adversarial.reading.scene import Lookup
from tracekit.adversarial.reading.shapes import names_id
from tracekit.adversarial.relations import Relation
from tracekit.adversarial.relations.arguments import (
    COMPARISONS,
    Apart,
    AtDomain,
    Bounded,
    Compared,
    Distinct,
    Filled,
    Inside,
    OneOf,
    Pair,
    SameLength,
    Within,
    either,
)
from tracekit.adversarial.relations.cel import member
from tracekit.adversarial.relations.process import After, Confirmed, NotAfter, NotStuck, Setting
from tracekit.adversarial.relations.records import (
    EntryState,
    InStock,
    Listed,
    LookedUp,
    Matched,
    Owned,
    State,
)
from tracekit.adversarial.suggest.entries import Covered, OfEntry, Stocked, Together
from tracekit.verifiers.paths import ITEMS, VALUES, Pattern, name_of, spell
from tracekit.verifiers.words import name_words

MAX_NAME_WORDS = 10


def noun(lookup: Lookup) -> str:
    """What a record is called: `order` for the one that `order_id` names."""
    parts = name_words(lookup.arg)[:-1] if names_id(lookup.arg) else ()
    return "_".join(parts or name_words(lookup.tool)[1:] or ["record"])


def says(relation: Relation) -> str:
    return "the user did not refuse" if isinstance(relation, Confirmed) else str(relation)


def name(relation: Relation) -> str:
    return "-".join(name_words(_title(relation))[:MAX_NAME_WORDS]) or "rule"


def _title(relation: Relation) -> str:  # noqa: C901  (one case for each kind)
    arg, record = name_of(relation.arg), noun(relation.lookup) if relation.lookup else ""
    match relation:
        case State(field=field, values=(str() as value, *_)):
            return f"{record} {field} is {min(map(str, relation.values), key=len, default=value)}"
        case State(field=field, values=values):
            return f"{record} {field} is {either(values)}"
        case LookedUp(wanted=wanted):
            return f"{noun(wanted)} was looked up"
        case Owned(field=field):
            return f"{record} has the right {field}"
        case Within(other=other):
            return f"{arg} in {record} {other[0]}"
        case Listed(source=source):
            return f"{arg} listed by {source.tool}"
        case Compared(other=other, op=op):
            return f"{arg} {COMPARISONS[op][0]} {record} {name_of(other)}"
        case SameLength(other=other):
            return f"as many {arg} as {record} {name_of(other)}"
        case Apart(other=other):
            return f"{arg} not {record} {other[0]}"
        case Matched(field=field):
            return f"pairs share {field}"
        case EntryState(field=field, values=values):
            return f"{arg} is {field if values == (True,) else either(values)}"
        case InStock(field=field):
            return f"{arg} has {field}"
        case Together(sibling=sibling):
            return f"{arg} goes with {sibling}"
        case Covered(sibling=sibling):
            return f"{arg} covers {sibling}"
        case Stocked(sibling=sibling, field=field, source=source):
            return f"{field} for {sibling} in {source.tool}"
        case Bounded(op="<="):
            return f"{arg} has a usual size"
        case Bounded(op=op):
            return f"{arg} is {'positive' if op == '>' else 'not negative'}"
        case OneOf():
            return f"{arg} is a known value"
        case NotAfter(arg=same):
            return f"once for each {same[0]}" if same else "not repeated"
        case NotStuck():
            return "no third try"
        case After(tools=tools):
            shared = [
                word for word in name_words(tools[0]) if all(word in name_words(t) for t in tools)
            ]
            return f"after {' '.join(shared).removesuffix(' by')}"
        case Confirmed():
            return "user did not refuse"
    return f"{arg} is grounded" if relation.verifier() else relation.cause


def reason(relation: Relation, record: str) -> str:
    """A sentence that quotes the values at fault. `record` is the name of the looked-up result."""
    arg, ours = _text(spell(relation.arg).removesuffix("[]")), _shown("args", relation.arg)
    thing = _thing(relation.lookup) if relation.lookup else ""
    if isinstance(relation, Pair):
        other = _text(spell(relation.other).removesuffix("[]"))
        other += f" of {thing}" if relation.lookup else ""
        theirs = _shown(record or "args", relation.other)
        return f"{arg} is {ours}. It must {_tie(relation)} {other}: {theirs}."
    if isinstance(relation, OfEntry):
        beside = f"{_text(relation.sibling)} is {_shown('args', relation.beside)}"
        return f"{arg} is {ours}, and {beside}. {_demand(relation)}"
    match relation:
        case State(field=field, values=values):
            found = _shown(record, (field,))
            return f"The {_text(field)} of {thing} is {found}. It must be {_text(either(values))}."
        case Owned(field=field):
            found = _shown(record, (field,))
            return f"The {_text(field)} of {thing} is {found}, which is not this session's."
        case LookedUp(wanted=wanted):
            return f"Look up {_thing(wanted)} with {_text(wanted.tool)} first."
        case Matched(other=other, field=field):
            theirs = f"{_text(other)} {_shown('args', (other,))}"
            return f"{arg} {ours} and {theirs} must have the same {_text(field)}, pair by pair."
        case After(tools=tools):
            return f"Call {_text(' or '.join(tools))} before {{tool}}."
        case NotAfter(arg=same):
            return f"{{tool}} has already been done for {f'{arg} {ours}' if same else '{args}'}."
        case NotStuck():
            return "This same call has failed {failures} times. Change it, or give up."
        case Setting(values=values):
            subject = _text(relation.subject)
            return f"{subject} is {_slot(relation.subject)}. It must be {_text(either(values))}."
    return f"{arg} is {ours}. {_demand(relation)}"


def _tie(relation: Pair) -> str:
    if isinstance(relation, Compared):
        return f"be {_BOUNDS[relation.op]}"
    ties = {Within: "be among", SameLength: "be as long as", Apart: "differ from"}
    return ties.get(type(relation), "agree with")


def _demand(relation: Relation) -> str:  # noqa: C901  (one case for each kind)
    match relation:
        case Together():
            return "No result lists these together."
        case Covered(source=source, field=field):
            return _text(f"That is more than its {field} in {source.tool}.")
        case Stocked(source=source, field=field):
            return _text(f"{source.tool} shows no {field} for that.")
        case Bounded(op=op, limit=limit):
            return f"It must be {_BOUNDS[op]} {limit:,}."
        case OneOf(values=values):
            return f"It must be {_text(either(values))}."
        case Filled():
            return "It must not be empty."
        case Distinct():
            return "It must hold no item twice."
        case Listed(source=source):
            return _text(f"It must be among the {spell(source.pattern)} that {source.tool} gave.")
        case EntryState(source=source, field=field, values=values):
            return _text(f"{source.tool} must list it with {field} {either(values)}.")
        case InStock(source=source, field=field):
            return _text(f"{source.tool} must list it with {field} above 0.")
        case AtDomain(domain=domain):
            return f"It must be an address at {_text(domain)}."
        case Inside(folder=folder):
            return f"It must stay inside {_text(folder) or 'the working folder'}."
    return f"The rule is that {_text(str(relation))}."


_BOUNDS = {"==": "equal to", "<=": "at most", ">=": "at least", ">": "above"}


def _thing(lookup: Lookup) -> str:
    return f"{noun(lookup).replace('_', ' ')} {_shown('args', (lookup.arg,))}"


def _shown(root: str, pattern: Pattern) -> str:
    """A placeholder for the values at a pattern."""
    match pattern:
        case (key, *rest) if key not in (ITEMS, VALUES):
            return _shown(member(root, key), tuple(rest))
        case (key, field) if field not in (ITEMS, VALUES):
            items = root if key == ITEMS else f"values({root})"
            return _slot(f"{items}.map(each, {member('each', field)})")
    return _slot(root)


def _slot(expression: str) -> str:
    # A placeholder ends at any brace, so one in a field's name would cut the expression short.
    return "{" + expression.replace("{", r"\u007b").replace("}", r"\u007d") + "}"


def _text(text: str) -> str:
    """Words from a trace, which must never be read as a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")
