"""Audit: is the trail intact, do the guards still fit, and what can be handed over."""

from collections.abc import Iterator
from functools import partial

import streamlit as st

from tracekit.dashboards.data import audit, sessions
from tracekit.dashboards.data.guards import guards_of, recorded_versions
from tracekit.dashboards.pages.choosing import show_getting_started
from tracekit.dashboards.setting import Setting
from tracekit.dashboards.view.canvas import draw
from tracekit.dashboards.view.nodes import Child, Node, el, event_url
from tracekit.dashboards.view.parts import badge, command, facts, heading, notice, table
from tracekit.errors import GuardsError, TracekitError
from tracekit.gate import load_gate
from tracekit.gate.drift import Drift, drift
from tracekit.store import Store
from tracekit.store.audit.findings import Findings
from tracekit.text import counted, one_line

_LISTED = 100
_GIVEN = "The guards given to --guards"
_UNANCHORED = "Without a checkpoint, a cut-off end, a rollback or a full rewrite does not show."
_UNSIGNED = "No signature was checked, so this is as good as the checkpoint's safekeeping."


def show(setting: Setting) -> None:
    names = sessions.names(setting.store)
    if not names:
        show_getting_started(setting.store)
        return
    draw("heading", heading("Audit", "Integrity of the trail, evidence to hand over, and drift."))
    left, right = st.columns(2)
    with left.container(border=True, height="stretch", key="card-integrity"):
        _integrity(setting.store)
    with right.container(border=True, height="stretch", key="card-evidence"):
        _evidence(setting.store)
    with st.container(border=True, key="card-drift"):
        _drift(setting, names)


def _title(title: str, about: str) -> Node:
    return el("", el("h2", title), el("p.muted", about))


def _integrity(store: Store) -> None:
    about = "Checks every event against its hash and the ledger. Sealing waits meanwhile."
    draw("integrity", _title("Integrity", about))
    checkpoint = st.file_uploader("A checkpoint that was kept elsewhere, if you have one")
    if st.button("Verify the store", type="primary"):
        try:
            found = audit.verify(store, checkpoint.getvalue() if checkpoint else None)
            draw("verified", _verified(found, anchored=checkpoint is not None))
        except TracekitError as error:
            draw("verified", notice("bad", "Nothing was verified", str(error)))


def _verified(found: Findings, *, anchored: bool) -> Iterator[Child]:
    if found.problems:
        problems = "\n".join(problem.message for problem in found.problems[:_LISTED])
        yield notice("bad", counted(len(found.problems), "problem"), problems)
    else:
        yield notice("good", "No problem found", _UNSIGNED if anchored else _UNANCHORED)
    counts = {
        "Unfinished sessions": found.unfinished,
        "Erased sessions": found.erased,
        "Erased since the checkpoint": found.erased_since_checkpoint,
        "Half written in a crash": found.torn,
    }
    read = f"{counted(found.events, 'sound event')} of {counted(found.sessions, 'session')}"
    some = {label: f"{len(names):,}" for label, names in counts.items() if names}
    yield facts({"Read": read, "Anchored events": f"{found.anchored_events:,}", **some})


def _evidence(store: Store) -> None:
    about = "A session with its sub-sessions, its guards and a report. It verifies on any machine."
    draw("evidence", _title("Evidence", about))
    given = st.query_params.get("session", "")
    session_id = st.text_input("Session id", given, placeholder="Or come here from a replay")
    try:
        trace = store.load(session_id) if session_id else None
    except TracekitError as error:
        draw("unknown", notice("bad", "No evidence", str(error)))
        return
    zipped = partial(audit.evidence, store, session_id)
    st.download_button(
        "Download evidence", zipped, "evidence.zip", "application/zip", disabled=trace is None
    )
    if trace is not None:
        held = f"{one_line(trace.name)}, {counted(len(trace.records), 'event')}. Unzip it, then:"
        draw("how", el("p.muted", held), command("tracekit audit verify --store evidence"))


def _drift(setting: Setting, names: list[str]) -> None:
    store = setting.store
    draw("drift", _title("Drift", "Where the guards and the real traffic have come apart."))
    versions = {version.label: version for version in recorded_versions(store)}
    if not versions and not setting.guards:
        remedy = "No session recorded any guards. Start the dashboard with --guards FILE."
        draw("findings", notice("info", "No guards to compare", remedy))
        return
    left, right = st.columns(2)
    chosen = left.selectbox(
        "Guards", [_GIVEN] * bool(setting.guards) + list(versions), key="guards"
    )
    name = right.selectbox("Sessions named", names, None, placeholder="Any", key="named")
    try:
        if version := versions.get(chosen):
            guards = guards_of(store.load(version.session_id), version.digest)
            if guards is None:
                raise GuardsError("These guards are Python functions.")
            gate = guards.gate()
        else:
            gate = load_gate(setting.guards or "")
        part, total = sessions.newest(store, name=name)
        draw("findings", _findings(drift(sessions.for_a_while(part), gate), total))
    except GuardsError as error:
        remedy = "Guards with code are loaded only from --guards, never from a trace."
        draw("findings", notice("warn", "These guards cannot be compared", f"{error}\n{remedy}"))


def _findings(found: Drift, total: int) -> Iterator[Child]:
    basis = f"From {counted(found.calls, 'call')} in {counted(found.sessions, 'session')}"
    if found.sessions < total:
        basis += f", the newest of {total:,}. `tracekit drift` reads them all"
    count = counted(len(found.findings), "finding")
    yield notice("warn" if found.findings else "good", count, f"{basis}.")
    rows = (
        [
            badge(finding.kind, "warn"),
            el("strong", one_line(finding.subject, 60)),
            el("span.text", finding.detail),
            finding.event_id and el("a", "Example", href=event_url(finding.event_id)),
        ]
        for finding in found.findings[:_LISTED]
    )
    if found.findings:
        yield el(".card", table(("Kind", "About", "Finding", ">"), rows))
