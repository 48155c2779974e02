"""Audit: is the trail intact, do the guards still fit, and what can be handed over."""

from collections.abc import Iterator

import streamlit as st

from tracekit.dashboards.data import audit, sessions
from tracekit.dashboards.data.guards import GuardsVersion, guards_of, recorded_versions
from tracekit.dashboards.data.traffic import AgentSessions, agents_of, traffic_of
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.view.canvas import draw, visit
from tracekit.dashboards.view.nodes import Child, Node, el, event_url
from tracekit.dashboards.view.parts import badge, command, facts, heading, notice, table, ticked
from tracekit.errors import GuardsError, TracekitError
from tracekit.gate import Gate, load_gate
from tracekit.gate.drift import Drift, drift
from tracekit.store import Store
from tracekit.store.audit.findings import Findings
from tracekit.text import counted, one_line

_LISTED = 100
_NAMES = 5
_MOST_AGENTS = 500
_GIVEN = "The guards given to --guards"
_UNANCHORED = "Without a checkpoint, a cut-off end, a rollback or a full rewrite does not show."
_UNSIGNED = "No signature was checked, so this is as good as the checkpoint's safekeeping."


def show(options: DashboardOptions) -> None:
    # Nothing is read before the cards stand, so a store that cannot be read can still be verified.
    draw("heading", heading("Audit", "Integrity of the trail, evidence to hand over, and drift."))
    left, right = st.columns(2)
    with left.container(border=True, height="stretch", key="card-integrity"):
        _integrity(options.store)
    with right.container(border=True, height="stretch", key="card-evidence"):
        _evidence(options.store)
    with st.container(border=True, key="card-drift"):
        draw("drift", _title("Drift", "Where the guards and the real traffic have come apart."))
        try:
            _drift(options)
        except TracekitError as error:
            draw("no-drift", notice("warn", "These guards cannot be compared", str(error)))


def _title(title: str, about: str) -> Node:
    return el("", el("h2", title), el("p.muted", about))


def _integrity(store: Store) -> None:
    about = "Checks every event against its hash and the ledger. Sealing waits meanwhile."
    draw("integrity", _title("Integrity", about))
    checkpoint = st.file_uploader("A checkpoint that was kept elsewhere, if you have one")
    given = checkpoint.getvalue() if checkpoint else None
    if st.button("Verify the store", type="primary"):
        try:
            outcome = el(".stack", _verified(audit.verify(store, given), anchored=bool(checkpoint)))
        except TracekitError as error:
            outcome = notice("bad", "Nothing was verified", str(error))
        visit()["verified"] = given, outcome
    verified_with, outcome = visit().get("verified", (None, None))
    draw("verified", outcome if verified_with == given else None)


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
    if session_id and visit().get("evidence-of") != session_id:
        try:
            visit().update(
                {"evidence": audit.evidence(store, session_id), "evidence-of": session_id}
            )
        except TracekitError as error:
            draw("no-evidence", notice("bad", "No evidence", str(error)))
            return
    found: audit.Evidence | None = visit()["evidence"] if session_id else None
    zipped = found.zipped if found else b""
    st.download_button(
        "Download evidence", zipped, "evidence.zip", "application/zip", disabled=found is None
    )
    if found is not None:
        exported = found.exported
        held = f"{counted(exported.sessions, 'session')}, {counted(exported.events, 'event')}."
        caution = "Its report lists the damage, since a sub-session may be among what was left out."
        draw(
            "how",
            notice("warn", "The store is damaged", caution) if found.may_lack_some else None,
            el("p.muted", f"{held} Unzip it, then:"),
            command("tracekit audit verify --store evidence"),
        )


def _drift(options: DashboardOptions) -> None:
    store = options.store
    versions = {version.label: version for version in recorded_versions(store)}
    if not versions and not options.guards:
        remedy = "No session recorded any guards. Start the dashboard with --guards FILE."
        draw("findings", notice("info", "No guards to compare", remedy))
        return
    left, right = st.columns(2)
    chosen = left.selectbox(
        "Guards", [_GIVEN] * bool(options.guards) + list(versions), key="guards"
    )
    version = versions.get(chosen)
    gate = _recorded_gate(store, version) if version else load_gate(options.guards or "")
    digest = version.digest if version else gate.digest
    agents = agents_of(store, digest)
    names = sorted({agent.name for agent in agents[:_MOST_AGENTS]})
    theirs = "Those that these guards are for"
    name = right.selectbox("Sessions named", names, None, placeholder=theirs, key="named")
    traffic = traffic_of(store, agents, gate, digest, name)
    if not traffic.total:
        remedy = "None ran under them, or mostly calls the tools that they name. Choose a name."
        draw("findings", notice("info", "No session seems to be for these guards", remedy))
        return
    draw("findings", _findings(drift(sessions.for_a_while(traffic.newest), gate), traffic))


def _recorded_gate(store: Store, version: GuardsVersion) -> Gate:
    guards = guards_of(store.load(version.session_id), version.digest)
    remedy = "Guards with code are loaded only from --guards, never from a trace."
    if guards is None:
        raise GuardsError(f"These guards are Python functions.\n{remedy}")
    try:
        return guards.gate()
    except GuardsError as error:
        raise GuardsError(f"{error}\n{remedy}") from None


def _findings(found: Drift, traffic: AgentSessions) -> Iterator[Child]:
    named = ", ".join(one_line(name, 40) for name in traffic.names[:_NAMES])
    named += " and others" * (len(traffic.names) > _NAMES)
    basis = (
        f"From {counted(found.calls, 'call')} in {counted(found.sessions, 'session')} of {named}"
    )
    if found.sessions < traffic.total:
        basis += f", the newest of {traffic.total:,}. `tracekit drift` reads them all"
    if traffic.others:
        basis += f". Left out: {counted(traffic.others, 'session')} of other agents"
    count = counted(len(found.findings), "finding")
    yield notice("warn" if found.findings else "good", count, f"{basis}.")
    rows = (
        [
            badge(finding.kind, "warn"),
            el("strong", one_line(finding.subject, 60)),
            el("span.text", ticked(finding.detail)),
            finding.event_id and el("a", "Example", href=event_url(finding.event_id)),
        ]
        for finding in found.findings[:_LISTED]
    )
    if found.findings:
        yield el(".card", table(("Kind", "About", "Finding", ">"), rows))
