"""Page times of the dashboard in Chromium: `python -m benchmarks.dashboard_pages [SESSIONS]`.

Each time runs from a move to a page, in a tab that is open already, until its last part is on the
screen. It is the median of three. The same pages on a small store give the ratio.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import tracekit
from tests.dashboards.driving import MOVE, chromium, dashboard
from tracekit.events.builder import TraceBuilder, Usage, now_us
from tracekit.events.trace import Trace
from tracekit.gate import gate_from_text
from tracekit.store import Store

LONG_EVENTS, SHORT_EVENTS, FEW_SESSIONS, ROUNDS = 10_000, 30, 100, 3
MONTH_US = 30 * 86_400 * 10**6

SHOWN = """words => [...document.querySelectorAll("div")].some(
    element => element.shadowRoot?.querySelector("main")?.textContent.includes(words)
)"""


def session(session_id: str, number: int, size: int, time_us: int) -> Trace:
    """Calls that all differ, so nothing folds. One session in a thousand repeats its call."""
    events = TraceBuilder(session_id, clock=lambda: time_us)
    events.start(f"agent-{number % 5}", origin="imported")
    events.message({"role": "user", "content": f"Please look into ticket T{number}Z for me."})
    while len(events.records) < size - 4:
        key = f"K{number}-{0 if number % 1000 == 1 else len(events.records)}"
        function = {"name": "look_up", "arguments": {"key": key}}
        reply = {"role": "assistant", "tool_calls": [{"id": key, "function": function}]}
        usage = Usage(input_tokens=900, output_tokens=30, cost_usd=0.003)
        events.response(events.request("model"), reply, usage=usage)
        found = f'{{"key": "{key}", "note": "{"The parcel left the depot on Monday. " * 5}"}}'
        events.message({"role": "tool", "tool_call_id": key, "content": found})
    events.response(events.request("model"), {"role": "assistant", "content": "All is well."})
    events.end()
    return Trace(events.records)


def leave_a_request(store: Store) -> None:
    """It is for the tool that every session calls, which makes equal calls hardest to find."""
    guards = gate_from_text("policy: [{escalate: [look_up]}]")
    with tracekit.session("agent-0", guards=guards, store=store), suppress(tracekit.Blocked):
        tracekit.tool(lambda key: None, name="look_up")("K1-0")


def fill(store: Store, sessions: int, long_events: int) -> int:
    """Gives the `seq` of the long session's last call."""
    now = now_us()
    times = (now - MONTH_US + MONTH_US * n // sessions for n in range(sessions - 1))
    store.add(session(f"s{n}", n, SHORT_EVENTS, time_us) for n, time_us in enumerate(times))
    long = session("long", 0, long_events, now)
    store.add([long])
    store.compact()
    leave_a_request(store)
    return max(record.seq for record in long.records if record.kind == "tool_call")


def pages(last_call: int) -> Iterator[tuple[str, str, str]]:
    """The name of each page, its address, and words that come last on it."""
    yield "Overview, first figures", "./", "Waiting approvals"
    yield "Overview, complete", "./", "Newest sessions"
    yield "Sessions", "./sessions?page=3", "Page 3 of"
    yield "Search of all text", "./sessions?search=T42Z", "Page 1 of 1"
    yield "Replay, opening", "./replay?session=long", "Why it happened"
    yield "Replay, last call", f"./replay?event=long:{last_call}", "Why it happened"
    yield "Replay, conversation", f"./replay?view=conversation&event=long:{last_call}", "was sent"
    yield "What if, this session", "./what-if?session=long", "with the recorded arguments"
    yield "What if, first of the others", "./what-if?session=long", "Other sessions"
    yield "Approvals, one waiting", "./approvals", "Why it waits"
    yield "Approvals, with its equal calls", "./approvals", "has already run"
    yield "Audit, with drift", "./audit", "finding"


def seconds(page: Any, address: str, words: str) -> float:
    page.evaluate(MOVE, "./attack")
    page.get_by_text("No attack has been kept").wait_for()
    page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
    start = time.perf_counter()
    page.evaluate(MOVE, address)
    page.wait_for_function(SHOWN, arg=words, polling=20)
    elapsed = time.perf_counter() - start
    page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
    return elapsed


def measure(browser: Any, sessions: int, long_events: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store"))
        last_call = fill(store, sessions, long_events)
        with dashboard(store.path) as served:
            # The page's own policy forbids the evaluation with which Playwright waits.
            page = browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True)
            page.set_default_timeout(300_000)
            page.goto(f"{served}/attack")
            page.get_by_text("No attack has been kept").wait_for()
            times = {
                name: statistics.median(seconds(page, address, words) for _ in range(ROUNDS))
                for name, address, words in pages(last_call)
            }
            page.close()
            return times


def main() -> None:
    sessions = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with chromium() as browser:
        small = measure(browser, FEW_SESSIONS, SHORT_EVENTS)
        large = measure(browser, sessions, LONG_EVENTS)
    print(f"small: {FEW_SESSIONS} sessions of {SHORT_EVENTS} events")
    print(f"large: {sessions:,} such sessions, and the one replayed has {LONG_EVENTS:,} events")
    print(f"{'page':<32}{'small, s':>10}{'large, s':>10}{'ratio':>8}")
    for name, time_s in large.items():
        print(f"{name:<32}{small[name]:>10.2f}{time_s:>10.2f}{time_s / small[name]:>8.1f}")


if __name__ == "__main__":
    main()
