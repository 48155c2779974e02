"""Groups each recorded session with its sub-sessions, which one run of the agent covers."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from tracekit.adversarial.reading.shapes import digest
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace

Load = Callable[[str], Trace]


def drawn_families(
    traces: Iterable[Trace], most: int | None, seed: int, load: Load | None
) -> tuple[list[list[Trace]], int]:
    """Sessions that an agent's function began, each followed by its sub-sessions at any depth.

    Of more than `most`, that many are drawn. The second value is how many there were.
    """
    children: dict[str, Trace] = {}
    count = 0

    def roots() -> Iterator[Trace]:
        nonlocal count
        for trace in traces:
            if trace.records[0].link:
                children[trace.session_id] = trace
            else:
                count += 1
                yield trace

    def family(trace: Trace, above: tuple[str, ...] = ()) -> Iterator[Trace]:
        yield trace
        links = (record.link for record in trace.records if record.kind == "sub_session")
        for link in dict.fromkeys(link for link in links if link and link not in above):
            if child := children.pop(link, None) or _loaded(link, load):
                yield from family(child, (*above, link))

    def rank(trace: Trace) -> int:
        return digest("sample", seed, trace.session_id)

    drawn = list(roots()) if most is None else heapq.nlargest(most, roots(), key=rank)
    # Sub-sessions alone were chosen, so the function is that of the sub-agent.
    found = [list(family(trace)) for trace in drawn or list(children.values())[:most]]
    return found, count or len(found)


def _loaded(session_id: str, load: Load | None) -> Trace | None:
    try:
        return load(session_id) if load else None
    except TracekitError:
        return None  # the run will depart where it needs that session, and say so
