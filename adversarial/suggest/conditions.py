"""Relations as CEL that people can read: what a rule looks in gets a name of its own."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from tracekit.adversarial.reading.scene import Source
from tracekit.adversarial.relations import Relation
from tracekit.adversarial.relations.cel import every, literal, member
from tracekit.adversarial.relations.process import NotAfter
from tracekit.adversarial.relations.records import Beside, Kin, Listed, LookedUp, Matched
from tracekit.adversarial.suggest.entries import Covered, Measured, Origin, Together
from tracekit.verifiers.paths import ITEMS, VALUES, Pattern, name_of
from tracekit.verifiers.words import name_words

Bind = Callable[[str, str], str]
"""Gives the `let` name, made from a stem, that stands for an expression."""
Pick = Callable[[list[str]], str]
"""Writes what to keep of an entry, given the expression for each level down to it."""

_RECORD = re.compile(r'("(?:\\.|[^"\\])*")|(?<![.\w])record\b')


def condition(relation: Relation, record: str, bind: Bind) -> str:
    """What a rule requires. `record` is the name of the looked-up result, if it reads one."""
    arg = relation.arg
    match relation:
        case LookedUp():
            return f"{record} != null"
        case NotAfter(tool=tool):
            return relation.cel().replace(f"calls({literal(tool)})", "calls(tool)", 1)
        case Listed(source=source):
            listed = bind(
                _stem(source, name_of(source.pattern)), _listing([source.tool], source.pattern)
            )
            return every("args", arg, lambda at: f"{at[-1]} in {listed}")
        case Beside(source=source, field=field):
            fits = relation.fits_in_cel(member("entry", field))
            return every(
                "args", arg, lambda at: f"{_about(source, field, at[-1], bind)}.all(entry, {fits})"
            )
        case Matched():
            return _matched(relation, bind)
        case Together():
            return _together(relation, bind)
        case Measured():
            return every("args", arg, lambda at: _measured(relation, at, bind), "each")
    return _RECORD.sub(lambda match: match[1] or record, relation.cel())


def present(root: str, key: str) -> str:
    field = member(root, key)
    return f"has({field})" if field == f"{root}.{key}" else f"{literal(key)} in {root}"


def _about(source: Source, field: str, value: str, bind: Bind) -> str:
    """The entries that list a value and have a field."""
    listed = bind(_stem(source), _listing([source.tool], source.pattern[:-1]))
    key = source.pattern[-1]
    names = f"{value} in values(entry)" if key == VALUES else f"{_maybe('entry', key)} == {value}"
    return f"{listed}.filter(entry, {names} && {present('entry', field)})"


def _measured(relation: Measured, at: list[str], bind: Bind) -> str:
    about = _about(relation.source, relation.field, at[-1], bind)
    measure = member("entry", relation.field)
    if isinstance(relation, Covered):
        test = f"{measure} == null || {member(at[-2], relation.sibling)} <= {measure}"
    else:
        test = f"{measure}[?{member('args', relation.sibling)}].orValue(1) > 0"
    return f"cel.bind(found, {about}, found == [] || found.exists(entry, {test}))"


def _together(relation: Together, bind: Bind) -> str:
    tools = defaultdict(list)
    for source, asked in relation.origins:
        tools[Origin(Source("", source.pattern), asked)].append(source.tool)

    def pairs(origin: Origin) -> str:
        *inner, key = origin.source.pattern

        def pick(at: list[str]) -> str:
            sibling = _maybe("call.args" if origin.asked else at[-1], relation.sibling)
            return f"[{_maybe(at[-1], key)}, {sibling}]"

        return _listing(tools[origin], tuple(inner), pick)

    listed = bind(f"{relation.arg[-1]} with {relation.sibling}", " + ".join(map(pairs, tools)))

    def test(at: list[str]) -> str:
        pair = f"[{at[-1]}, {_maybe(at[-2], relation.sibling)}]"
        return (
            f"{pair} in {listed} || !{listed}.exists(pair, pair[0] == {at[-1]} && pair[1] != null)"
        )

    return every("args", relation.arg, test, "each")


def _matched(relation: Matched, bind: Bind) -> str:
    """A pair passes if the results show that its two are akin, or show nothing of the second."""

    def pairs(kin: Kin) -> str:
        source, depth = kin
        listing = _listing(
            [source.tool],
            source.pattern,
            lambda at: f"[{at[-1]}, {_maybe(at[depth], relation.field)}]",
        )
        return bind(_stem(source, f"with {relation.field}"), listing)

    ours, theirs = pairs(relation.ours), pairs(relation.theirs)
    lists = f"{member('args', relation.arg[0])}, {member('args', relation.other)}"
    unknown = f"!{theirs}.exists(other, other[0] == pair[1] || other[1] == item[1])"
    akin = f"[pair[1], item[1]] in {theirs} || {unknown}"
    return f"zip({lists}).all(pair, {ours}.filter(item, item[0] == pair[0]).all(item, {akin}))"


def _stem(source: Source, suffix: str = "") -> str:
    """A name for what a tool lists: that of the list, or else the tool's own without its verb."""
    name = name_of(source.pattern[:-1]) or " ".join(name_words(source.tool)[1:])
    return name if suffix == name else f"{name} {suffix}"


def _listing(tools: Sequence[str], pattern: Pattern, pick: Pick | None = None) -> str:
    """One list of what stands at a pattern in all results of some tools that have its shape."""
    shape = f"type(call.result) == {'list' if pattern[:1] == (ITEMS,) else 'map'}"
    if pattern and pattern[0] not in (ITEMS, VALUES):
        shape += f" && {_maybe('call.result', pattern[0])} != null"
    calls = f"calls({literal(tools if tools[1:] else tools[0])}).filter(call, call.ok && {shape})"
    return f"{calls}.map(call, {_gather(['call.result'], pattern, pick)}).flatten()"


def _gather(levels: list[str], pattern: Pattern, pick: Pick | None) -> str:
    if not pattern:
        return f"[{pick(levels) if pick else levels[-1]}]"
    key, rest = pattern[0], pattern[1:]
    if key not in (ITEMS, VALUES):
        inner = member(levels[-1], key) if rest else _maybe(levels[-1], key)
        return _gather([*levels, inner], rest, pick)
    items = levels[-1] if key == ITEMS else f"values({levels[-1]})"
    if not rest and not pick:
        return items
    if {ITEMS, VALUES}.isdisjoint(rest):
        return f"{items}.map(entry, {_gather([*levels, 'entry'], rest, pick)[1:-1]})"
    group = f"group{len(levels)}"
    return f"{items}.map({group}, {_gather([*levels, group], rest, pick)}).flatten()"


def _maybe(root: str, key: str) -> str:
    """A field, or null where it is absent."""
    plain = member(root, key) == f"{root}.{key}"
    return f"{root}.?{key}.orValue(null)" if plain else f"{root}[?{literal(key)}].orValue(null)"
