"""Events as commands print them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich.text import Text

from tracekit.cli.output import show_lines
from tracekit.events.causes import Folded, Link, fold_repeats, tree
from tracekit.events.describe import describe, is_trouble
from tracekit.events.encoding import as_text
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.text import one_line, printable

if TYPE_CHECKING:
    from tracekit.gate.memory_trail import MemoryTrail

_STYLES = {"allow": "green", "approved": "green", "escalate": "yellow", "awaiting": "yellow"}
_LOOP = 5

Round = list[tuple[int, Record]]


def event_line(record: Record, *, label: str, depth: int = 0, full: bool = False) -> Text:
    words = describe(record)
    style = "red" if is_trouble(record) else _STYLES.get(record.outcome or "", "")
    return Text.assemble(
        (printable(label), "dim"),
        "  " * (min(depth, 20) + 1),
        (one_line(record.kind), "bold"),
        " ",
        (printable(words) if full else one_line(words, 160), style),
    )


def show_chain(links: Sequence[Link], *, full: bool = False) -> None:
    """Print a chain of causes. Unless `full`, loops are folded and routine events left out."""
    last = links[-1]
    if not full:
        links = [*(link for link in links[:-1] if not _is_plumbing(link.record)), last]
    lines: list[Text] = []
    for link in links if full else fold_repeats(links):
        if isinstance(link, Folded):
            lines.append(_fold_line(link, indent=7))
            continue
        if link.record.kind == "session_start":
            lines.append(Text(printable(link.record.session_id), "bold"))
        lines.append(event_line(link.record, label=f"{link.record.seq:>5}", full=full))
        rulings = (ruling for ruling in link.rulings if full or not _is_plumbing(ruling))
        lines += [event_line(r, label=f"{r.seq:>5}", depth=1, full=full) for r in rulings]
    show_lines(lines)


def show_memory_trail(trail: "MemoryTrail", *, full: bool = False) -> None:
    value = one_line(as_text(trail.value), 80)
    words = f'"{value}" was read from memory at {trail.read.event_id}, written at {trail.written}'
    words += f", and came from {trail.tool}" if trail.tool else ""
    words += ":" if trail.links else ". That session is not in this store."
    show_lines([Text(), Text(printable(words), "yellow")])
    if trail.links:
        show_chain(trail.links, full=full)


def tree_lines(trace: Trace, *, full: bool = False) -> Iterator[Text]:
    """A session's events. Unless `full`, a loop keeps only its first and its last round."""
    width = len(str(len(trace.records)))

    def lines(*rounds: Round) -> Iterator[Text]:
        for events in rounds:
            for depth, record in events:
                if full or record.kind != "tool_definition":
                    yield event_line(record, label=f"{record.seq:>{width}}", depth=depth, full=full)

    for _, alike in groupby(_rounds(trace), _shape):
        rounds = list(alike)
        calls = Counter(
            record.name or ""
            for events in rounds[1:-1]
            for _, record in events
            if record.kind == "tool_call"
        )
        if full or len(rounds) < _LOOP or not calls:
            yield from lines(*rounds)
        else:
            yield from lines(rounds[0])
            yield _fold_line(Folded(len(rounds) - 2, calls), indent=width + 4)
            yield from lines(rounds[-1])


def _rounds(trace: Trace) -> list[Round]:
    """The tree, cut at each turn and at each call that no model asked for."""
    rounds: list[Round] = []
    for depth, record in tree(trace):
        if depth < 2 or (depth == 2 and record.kind == "tool_call"):
            rounds.append([])
        rounds[-1].append((depth, record))
    return rounds


def _shape(events: Round) -> list[tuple[object, ...]]:
    """Equal for rounds that make the same calls, with the same arguments, to the same end."""
    return [
        (r.kind, r.name, r.outcome, r.rule, r.link, _arguments(r) if r.kind == "tool_call" else "")
        for _, r in events
    ]


def _arguments(call: Record) -> object:
    """Those of an erased call are unknown, and equal no others."""
    return call.seq if call.data is None else as_text(call.arguments)


def _fold_line(folded: Folded, *, indent: int) -> Text:
    calls = ", ".join(f"{count:,} {one_line(tool)}" for tool, count in folded.calls.items())
    return Text(f"{'':>{indent}}… {folded.rounds:,} more rounds ({calls}) …", "yellow")


def _is_plumbing(record: Record) -> bool:
    if record.kind == "verdict":
        return record.outcome in ("passed", "not_applicable")
    return record.kind == "model_request" or (record.kind, record.name) == ("message", "tool")
