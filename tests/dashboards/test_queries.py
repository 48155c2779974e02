import io
import json
import zipfile

import pytest

import tracekit
from tracekit.dashboards.data import audit, sessions, what_if
from tracekit.dashboards.data.guards import Guards, guards_of
from tracekit.dashboards.data.overview import over_time, suspects
from tracekit.errors import GuardsError, TracekitError
from tracekit.events.builder import TraceBuilder, Usage
from tracekit.events.trace import Trace
from tracekit.store import Filter, Store

HOUR_US = 3600 * 10**6


def trace(session_id, *, hour=0, said="hello", cost=0.01, calls=(), status="completed", link=None):
    events = TraceBuilder(session_id, clock=lambda: (490_000 + hour) * HOUR_US)
    events.start("agent", origin="imported", link=link)
    events.message({"role": "user", "content": said})
    reply = {"role": "assistant", "content": "done"}
    events.response(events.request("m"), reply, usage=Usage(input_tokens=10, cost_usd=cost))
    for tool, amount in calls:
        events.result(events.call(tool, {"amount": amount}), "fine")
    events.end(status)
    return Trace(events.records)


def stored(*traces):
    Store().add(traces)
    return Store()


def test_figures_over_time_keep_empty_spans_and_count_unknown_costs():
    store = stored(trace("a"), trace("b", cost=None), trace("c", hour=20, cost=2.0))
    buckets = over_time(store, Filter())
    assert [bucket.sessions for bucket in buckets] == [2, *[0] * 19, 1]
    assert [(b.cost_usd, b.unpriced, b.tokens) for b in buckets[::20]] == [
        (0.01, 1, 20),
        (2, 0, 10),
    ]
    assert over_time(store, Filter(name="other")) == []


def test_suspects_are_loops_outliers_and_failures_but_not_busy_sessions():
    store = stored(
        *(trace(f"usual-{n}") for n in range(5)),
        trace("busy", calls=[("pay", n) for n in range(30)]),
        trace("failed", status="failed"),
        trace("dear", cost=0.5),
        trace("loop", calls=[("pay", 1)] * 30),
    )
    found = suspects(store, Filter())
    assert [each.session_id for each in found] == ["loop", "dear", "failed"]
    assert (found[0].looping_tool, found[0].repeats, found[1].times_median) == ("pay", 30, 50)


def test_pages_hold_every_session_once():
    store = stored(*(trace(f"s{n}", hour=n // 2) for n in range(30)))
    pages = [sessions.page(store, Filter(), number=number) for number in (1, 2, 3)]
    assert [len(page.sessions) for page in pages] == [25, 5, 0]
    assert (
        len({each.session_id for page in pages for each in page.sessions}) == pages[0].total == 30
    )
    assert pages[0].sessions[0].text == "hello"


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("ÜBER", ["a"]),
        ("über pay", ["a"]),
        ("über plain", []),
        ('"quoted"', ["a"]),
        ("c:\\temp", ["a"]),
        ("100%", ["b"]),
        ("%", ["b"]),
        ("josé", ["json"]),
        ("JOSE\N{COMBINING ACUTE ACCENT}", ["json"]),
        ("東京", ["json"]),
        ("İstanbul", ["json"]),
        ("istanbul", ["json"]),
        ("\N{GRINNING FACE}", ["json"]),
        ('"left the depot"', ["json"]),
        ('"depot the left"', []),
        ("“1 failed”", ["json"]),
        ("a.b", []),
        ("(", []),
        ("'; --", []),
        ("\0\ud800", []),
    ],
)
def test_a_search_takes_its_words_literally(search, found):
    first = trace("a", said='Über "quoted" C:\\Temp', calls=[("pay", 1)])
    escaped = json.dumps(["José", "東京 İstanbul \N{GRINNING FACE}", "left the\ndepot", "axb"])
    in_json = trace("json", said=f"{escaped} 1 \x1b[31mfailed")
    store = stored(first, trace("b", said="plain 100%"), in_json)
    page = sessions.page(store, Filter(status="completed"), search=search)
    assert [each.session_id for each in page.sessions] == found


def test_what_if_replays_a_slice_at_a_time_until_every_other_session_is_done():
    own = trace("own", calls=[("pay", 5)])
    other = trace("other", calls=[("pay", 5), ("pay", 50), ("look", 50)])
    store = stored(own, other, trace("unlike", calls=[("look", 50)]))
    gate = Guards("g.yaml", "verifiers: [{tools: '*', require: args.amount < 10}]").gate()
    rerun = what_if.Rerun(sessions.newest(store, but="own"), gate)
    rerun.advance(seconds=-1)
    assert (rerun.impact.sessions, rerun.total, rerun.is_done) == (1, 2, False)
    rerun.advance(seconds=60)
    assert (rerun.impact.changed("call"), rerun.impact.steps["call"], rerun.is_done) == (3, 4, True)
    call = next(record.event_id for record in own.records if record.kind == "tool_call")
    texts = ('{"amount": 9}', '{"amount": 10}', '{"amount": 9')
    outcomes = [what_if.with_arguments(own, call, text, gate).decision.outcome for text in texts]
    assert outcomes == ["allow", "deny", "deny"]
    assert len(list(sessions.for_a_while(sessions.newest(store), seconds=-1))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "verifiers: [{python: 'bait.py:guard'}]",
        "verifiers: [{schema: 'bait.py:Model'}]",
        "verifiers: [{entailed: true}]",
        "verifiers: [{judge: {criterion: fine, model: m, base_url: 'http://127.0.0.1:1'}}]",
        "extends: private.yaml",
        "extends: FOLDER/private.yaml",
        "version: !!python/object/apply:os.mkdir [ran]",
    ],
)
def test_typed_guards_run_no_code_and_read_no_file(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bait.py").write_text("open('ran', 'w')")
    (tmp_path / "private.yaml").write_text("version: 1")
    with pytest.raises(GuardsError, match=r"rules only|no YAML file|version"):
        Guards("g.yaml", text.replace("FOLDER", str(tmp_path))).gate()
    assert not (tmp_path / "ran").exists()


def test_recorded_guards_find_their_base_in_the_trace_and_write_nowhere_else(tmp_path):
    (tmp_path / "base.yaml").write_text("limits: {steps: 3}")
    (tmp_path / "top.yaml").write_text("extends: base.yaml")
    with tracekit.session("test", id="s", guards=tmp_path / "top.yaml"):
        (tmp_path / "base.yaml").unlink()
    guards = guards_of(Store().load("s"))
    planted = guards._replace(bases={**guards.bases, str(tmp_path / "planted.yaml"): ""})
    assert planted.gate().config.limits.steps == 3
    assert not (tmp_path / "planted.yaml").exists()


def test_evidence_holds_a_session_with_its_descendants_alone(tmp_path):
    name = "it's ') OR true --"
    family = trace(name), trace("child", link=f"{name}:1"), trace("grandchild", link="child:1")
    store = stored(*family, trace("stranger"))
    zipfile.ZipFile(io.BytesIO(audit.evidence(store, name).zipped)).extractall(tmp_path)
    exported = Store(tmp_path / "evidence")
    assert set(exported.ids()) == {name, "child", "grandchild"}
    assert audit.verify(exported, None).anchored_events > 0


def test_verifying_against_a_checkpoint_shows_what_the_store_alone_cannot(tmp_path, cli):
    stored(trace("a"))
    cli("audit", "checkpoint", "--out", "taken.json")
    rewritten = Store(tmp_path / "rewritten")
    rewritten.add([trace("a", said="something else")])
    assert not audit.verify(rewritten, None).problems
    assert audit.verify(rewritten, (tmp_path / "taken.json").read_bytes()).problems
    with pytest.raises(TracekitError, match=r"^The file is not a checkpoint"):
        audit.verify(rewritten, b"{}")
