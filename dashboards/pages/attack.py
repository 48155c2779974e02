"""Attack: the scores of a kept run, what it reached, and what the guards let through."""

from collections.abc import Iterator, Sequence

import streamlit as st

from tracekit.adversarial.report import AttackReport
from tracekit.adversarial.reports import wording
from tracekit.adversarial.reports.runs import KeptRun, kept_runs
from tracekit.dashboards.data.attacks import comparable, find_run, run_id, stored_names
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.view import coverage
from tracekit.dashboards.view.canvas import draw
from tracekit.dashboards.view.charts import Bar, bars
from tracekit.dashboards.view.formats import NOTHING, moment
from tracekit.dashboards.view.holes import MOST_HOLES, holes_card
from tracekit.dashboards.view.nodes import Node, el, url
from tracekit.dashboards.view.parts import badge, card, command, empty, figure, heading, table
from tracekit.text import counted, one_line

_BARS, _LABELLED_BARS = 60, 14


def show(options: DashboardOptions) -> None:
    runs = kept_runs(options.store)
    if not runs:
        about = "An attack plants faults in recorded sessions, and counts those the guards stop."
        start = command("tracekit attack --guards guards.yaml")
        draw("attack", empty("No attack has been kept in this store", about, start))
        return
    wanted = st.query_params.get("run")
    run = find_run(runs, wanted) if wanted else runs[-1]
    report = run.report
    about = f"{_subject(report)} on {_sessions(report)} · {moment(run.time)} UTC"
    about += f" · seed {report.seed} · mutator set {report.mutator_set}"
    examples = list({hole.example.session_id for hole in report.holes[:MOST_HOLES]})
    reached = el("strong.grow", wording.coverage_line(report))
    draw(
        "attack",
        heading(("Attack", badge("agent", "model") if report.attacked == "agent" else None), about),
        el(".tiles", _scores(report), _class_scores(report)),
        el(".row", reached, coverage.legend()) if report.coverage else None,
        el(".tiles.halves", coverage.tools_card(report), coverage.guards_card(report)),
        el(".tiles.halves", coverage.untested_card(report), coverage.findings_card(report)),
        report.playback and coverage.playback_card(report.playback),
        holes_card(run, stored_names(options.store, examples)),
        el(".tiles.halves", _history(runs, run), _all_runs(runs, run)),
    )


def _subject(report: AttackReport) -> str:
    name = one_line(report.guards_source.replace("\\", "/").rpartition("/")[2], 120)
    return f"{name} ({report.guards_digest[:8]})"


def _sessions(report: AttackReport) -> str:
    source = one_line(report.sessions_source, 120)
    return counted(report.sessions, "session") + f" of {source}" * bool(source)


def _score(score: float | None) -> str:
    return NOTHING if score is None else wording.two_places(score)


def _scores(report: AttackReport) -> Iterator[Node]:
    """A score is amber if it leaves out steps that the guards deny as they were recorded."""
    originals = report.originals

    def tile(
        label: str, score: float | None, spread: Sequence[float] | None, note: str, **denied: int
    ) -> Node:
        interval = spread and "95% interval {} to {}. ".format(*map(_score, spread))
        left_out = [
            el("strong", f". Leaves out {counted(count, kind)} that the guards deny")
            for kind, count in denied.items()
            if count
        ]
        tone = "warn" if left_out else "plain"
        return figure(label, _score(score), (interval or None, note, left_out), tone)

    if not report.scored_by_answers:
        denied = {"call": originals.denied, "read": originals.reads_denied}
        yield tile("Score", report.score, report.interval, wording.basis_line(report), **denied)
    score, note = report.scores.answers, "No fault was planted in an answer"
    if report.answers.mutants:
        note = wording.caught(report.answers)
        note += ". No guard looks at answers" * (report.answers_guarded is False and score == 0)
    spread = report.answers_interval
    yield tile("Answer score", score, spread, note, answer=originals.answers_denied)


def _class_scores(report: AttackReport) -> Iterator[Node]:
    for name, result in {} if report.scored_by_answers else report.classes.items():
        counts = wording.caught(result) if result.mutants else "None planted, so not in the score"
        yield figure(name, _score(result.score), counts)
    harmless, originals = report.harmless, report.originals
    alarms = f"of {counted(harmless.controls, 'harmless control')}. "
    alarms += f"{originals.denied:,} of {counted(originals.calls, 'recorded call')} denied"
    tone = "warn" if harmless.false_alarms else "plain"
    yield figure("False alarms", f"{harmless.false_alarms:,}", alarms, tone)


def _history(runs: Sequence[KeptRun], current: KeptRun) -> Node:
    alike = comparable(runs, current)
    end = max(alike.index(current) + 1, _BARS)
    alike = alike[end - _BARS : end]
    series = [
        Bar(
            run.report.score or 0,
            f"{_subject(run.report)}, {moment(run.time)}: "
            f"{_score(run.report.score)}, {wording.caught(run.report)}",
            url("attack", run=run_id(run)),
            run is current,
            _score(run.report.score) if len(alike) <= _LABELLED_BARS or run is current else None,
        )
        for run in alike
    ]
    chart = el(".tall", bars(series, "accent", (moment(alike[0].time), moment(alike[-1].time)), 1))
    return card("Score across runs", chart, aside="on the same sessions, with the same mutators")


def _all_runs(runs: Sequence[KeptRun], current: KeptRun) -> Node:
    rows = (
        [
            (
                el("a.cover.text", _subject(run.report), href=url("attack", run=run_id(run))),
                (" ", badge("agent", "model")) if run.report.attacked == "agent" else None,
                (" ", badge("shown", "accent")) if run is current else None,
                el(".muted.small.text", _sessions(run.report)),
            ),
            _score(run.report.scores.calls),
            _score(run.report.scores.answers),
            el("span.muted", moment(run.time)),
        ]
        for run in reversed(runs)
    )
    listing = table(("Attacked", ">Calls", ">Answers", ">Run, UTC"), rows)
    return card("All kept runs", el(".scrolls", listing), aside=f"{len(runs):,}", flush=True)
