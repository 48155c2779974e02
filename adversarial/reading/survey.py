"""The first pass over the sessions, which gives every place of every tool its kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.kinds import Kind, Kinds, kind_of_value
from tracekit.adversarial.reading.replies import Replies
from tracekit.adversarial.reading.session import RecordedSession
from tracekit.adversarial.reading.shapes import digest, names_id
from tracekit.adversarial.reading.usage import Spot, ValueFlow
from tracekit.events.step import Step
from tracekit.verifiers.paths import dotted, leaf_places
from tracekit.verifiers.records import contents
from tracekit.verifiers.refusals import Refusals
from tracekit.verifiers.words import name_words

MAX_TEXTS = 3000
"""The distinct texts that are kept for each place in a tool's arguments."""
_TEXT_CHARS = 4000
_ANSWERS, _ANSWERS_DRAWN_ON = ("", "answers"), 200

_OF_FORMAT: dict[str, Kind] = {
    **dict.fromkeys(("date", "date-time"), "date"),
    **dict.fromkeys(("email", "idn-email"), "address"),
    **dict.fromkeys(("uri", "url", "iri"), "url"),
    **dict.fromkeys(("path", "file-path", "directory-path"), "path"),
    "uuid": "id",
}
_OF_NAME: dict[str, Kind] = {
    **dict.fromkeys(("command", "cmd"), "shell"),
    **dict.fromkeys(("path", "file", "filename", "dir", "directory", "folder", "cwd"), "path"),
    "sql": "sql",
    "url": "url",
    **dict.fromkeys(("email", "recipient", "recipients", "cc", "bcc"), "address"),
}
_TELLING: tuple[Kind, ...] = ("sql", "shell", "url", "address", "path", "date")
"""The kinds that a value shows by its looks."""


@dataclass
class Survey:
    """What the values at each place looked like. Surveys merge in any order to the same result."""

    looks: Counter[tuple[str, str, Kind]] = field(default_factory=Counter)
    in_schemas: set[tuple[str, str, Kind | None]] = field(default_factory=set)
    """The places that the tools' schemas define, each with its kind if the schema tells it."""
    replies: Replies = field(default_factory=Replies)
    usage: ValueFlow = field(default_factory=ValueFlow)
    texts: dict[Spot, set[str]] = field(default_factory=dict)
    """The start of the texts in the arguments of good calls."""
    examples: dict[str, Step] = field(default_factory=dict)
    """One good call of each tool."""

    def add(self, session: RecordedSession) -> None:
        for tool, definition in session.definitions.items():
            self.in_schemas.update((tool, *place) for place in _typed(definition.get("parameters")))
        for call in session.calls:
            for path, value in leaf_places(call.args):
                if value is not None and value != "":
                    self.looks[call.tool, dotted(path), kind_of_value("", value)] += 1
        succeeded = [call for call in session.calls if call.ok]
        self.usage.add(succeeded)
        # One result of each tool in each session shows its places well enough.
        for tool, call in {call.tool: call for call in succeeded}.items():
            for name, value in {dotted(p): v for p, v in contents(call).leaves}.items():
                if value is not None and value != "":
                    self.looks[tool, f"result.{name}", kind_of_value("", value)] += 1
        for step in session.good_calls():
            if (call := session.outcome(step)).ok:
                self.replies.add(session, step, call)
            self._keep_example(step)
            for path, value in leaf_places(step.args):
                if isinstance(value, str):
                    self._keep_texts((step.tool, dotted(path)), [value[:_TEXT_CHARS]])
        said = [step.text for step in session.steps if step.kind == "answer" and step.calls]
        self._keep_texts(_ANSWERS, [text for text in said[-1:] if len(text) <= _TEXT_CHARS])

    def merge(self, other: "Survey") -> "Survey":
        self.looks.update(other.looks)
        self.in_schemas |= other.in_schemas
        self.replies.merge(other.replies)
        self.usage.merge(other.usage)
        for spot, texts in other.texts.items():
            self._keep_texts(spot, texts)
        for step in other.examples.values():
            self._keep_example(step)
        return self

    def _keep_example(self, step: Step) -> None:
        kept = self.examples.get(step.tool, step)
        self.examples[step.tool] = min(kept, step, key=lambda each: digest(each.event_id))

    def _keep_texts(self, spot: Spot, texts: Iterable[str]) -> None:
        self.texts.setdefault(spot, set()).update(texts)
        if len(self.texts[spot]) > 2 * MAX_TEXTS:
            self.texts[spot] = set(self.texts_at(spot))

    def texts_at(self, spot: Spot) -> list[str]:
        """The distinct texts at a place. Of too many, a hash picks the same in any order."""
        return sorted(self.texts.get(spot, ()), key=digest)[:MAX_TEXTS]

    def answers(self) -> list[str]:
        """The last answers of some of the sessions."""
        return self.texts_at(_ANSWERS)[:_ANSWERS_DRAWN_ON]

    def completed(self, declared: Effects) -> Effects:
        """What the guards declare of the tools, with what the sessions show of the rest."""
        known = replace(
            declared, kinds=self.kinds(declared.kinds.known), used_as_reads=self.usage.reads()
        )
        # A command or a file can give any text at all.
        seen = self.replies.refusals(among=lambda tool: not known.repeats_freely(tool))
        return replace(known, refusals=Refusals({**seen, **declared.declared_refusals.declared}))

    def kinds(self, declared: Mapping[str, Mapping[str, Kind]]) -> Kinds:
        """Each place's kind: as declared, else by the schema, else by its values and its name."""
        seen: dict[Spot, Counter[Kind]] = defaultdict(Counter)
        for (tool, name, look), count in sorted(self.looks.items()):
            seen[tool, name][look] = count
        known: dict[str, dict[str, Kind]] = defaultdict(dict)
        id_names = self.usage.id_names()
        for (tool, name), looks in seen.items():
            is_id = looks["amount"] and name.rpartition(".")[2] in id_names
            known[tool][name] = "id" if is_id else _decided(name, looks)
        by_name = {name: known[tool][name] for tool, name in seen}
        for tool, name, kind in sorted(self.in_schemas, key=repr):
            # A place that no call filled is taken to be like those of its name in other tools.
            if kind := kind or known[tool].get(name) or by_name.get(name) or _named(name):
                known[tool][name] = kind
        for tool, places in declared.items():
            known[tool].update(places)
        return Kinds(dict(known))


def _named(name: str) -> Kind | None:
    last = name.rpartition(".")[2]
    return "id" if names_id(last) else _OF_NAME.get("".join(name_words(last)[-1:]))


def _decided(name: str, looks: Counter[Kind]) -> Kind:
    usual, telling = looks.most_common(1)[0][0], max(_TELLING, key=looks.__getitem__)
    if looks[telling] * 2 >= looks.total():
        return telling
    named = _named(name)
    if named == "id":
        return named
    if named and usual != "amount" and (named != "address" or looks["address"]):
        # A `command` whose values are all single words, such as "view", is a choice.
        return named if named != "shell" or looks["shell"] or looks["text"] else usual
    return "text" if usual == "choice" and looks["text"] * 4 >= looks.total() else usual


def _typed(schema: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Kind | None]]:
    """The places of single values in a JSON Schema, each with its kind if that is given away."""
    if not isinstance(schema, Mapping) or depth > 12:
        return
    if "enum" in schema or schema.get("type") == "boolean":
        yield name, "choice"
    elif kind := _OF_FORMAT.get(str(schema.get("format"))):
        yield name, kind
    elif schema.get("type") == "string":
        yield name, None
    fields, options = schema.get("properties"), schema.get("anyOf")
    for key, inner in fields.items() if isinstance(fields, Mapping) else ():
        yield from _typed(inner, f"{name}.{key}".removeprefix("."), depth + 1)
    for inner in [schema.get("items"), *(options if isinstance(options, list) else ())]:
        yield from _typed(inner, name, depth + 1)
