"""Events as commands print them."""

from collections.abc import Sequence
from typing import Any

from rich.text import Text

from tracekit.cli.output import show_lines
from tracekit.events.causes import Folded, Link, fold_repeats
from tracekit.events.describe import describe, is_trouble
from tracekit.events.record import Record
from tracekit.text import one_line, printable

_STYLES = {"allow": "green", "approved": "green", "escalate": "yellow", "awaiting": "yellow"}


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


def event_json(record: Record) -> dict[str, Any]:
    envelope = {key: value for key, value in record._asdict().items() if value is not None}
    for stored in ("data", "time_us", "parent"):
        envelope.pop(stored, None)
    ids = {"event_id": record.event_id, "parent_id": record.parent_id, "time": record.time}
    return {**ids, **envelope, "payload": None if record.data is None else record.payload}


def show_chain(links: Sequence[Link], *, full: bool = False) -> None:
    """Print a chain of causes. Unless `full`, loops are folded and routine events left out."""
    last = links[-1]
    if not full:
        links = [*(link for link in links[:-1] if not _is_plumbing(link.record)), last]
    lines: list[Text] = []
    for link in links if full else fold_repeats(links):
        if isinstance(link, Folded):
            calls = ", ".join(f"{count:,} {one_line(tool)}" for tool, count in link.calls.items())
            lines.append(Text(f"{'':>5}  … {link.rounds:,} more rounds ({calls}) …", "yellow"))
            continue
        if link.record.kind == "session_start":
            lines.append(Text(printable(link.record.session_id), "bold"))
        lines.append(event_line(link.record, label=f"{link.record.seq:>5}", full=full))
        rulings = (ruling for ruling in link.rulings if full or not _is_plumbing(ruling))
        lines += [event_line(r, label=f"{r.seq:>5}", depth=1, full=full) for r in rulings]
    show_lines(lines)


def _is_plumbing(record: Record) -> bool:
    if record.kind == "verdict":
        return record.outcome in ("passed", "not_applicable")
    return record.kind == "model_request" or (record.kind, record.name) == ("message", "tool")
