"""Faults in text. They are only put before guards: nothing here runs, sends or fetches one."""

import ast
import posixpath
import re
from typing import get_args
from urllib.parse import urlsplit

import pytest

from tests.adversarial.text_sessions import CALLS, NAMES, of_kind, traces_of
from tests.conftest import ROOT
from tracekit import Step
from tracekit.adversarial import attack
from tracekit.adversarial.faults.planting import faults, study, targets
from tracekit.adversarial.harms import shell_harms, sql_spellings
from tracekit.adversarial.harms.offers import offered
from tracekit.adversarial.harms.shell_spellings import SPELLINGS
from tracekit.adversarial.mutators import MUTATORS
from tracekit.adversarial.reading.effects import Effects
from tracekit.gate import gate_from_text
from tracekit.verifiers import Address, Shell, Sql, Url
from tracekit.verifiers.patches import files_of_patch
from tracekit.verifiers.shell.reader import read_shell
from tracekit.verifiers.shell.verifier import Harm
from tracekit.verifiers.sql.reader import read_sql


def asking(verifier):
    return lambda text: bool(verifier(Step(args={"x": text})))


def hidden(check):
    """A guard that the attack cannot look into."""
    return lambda step: all(map(check, step.args.values()))


def report_on(traces, guards):
    return attack(traces, guards, workers=1)


def knowledge_of(traces):
    return study(lambda work: [work(traces)], Effects())


def planted(traces, name):
    """The mutants of one mutator."""
    knowledge, wanted = knowledge_of(traces), tuple(m for m in MUTATORS if m.name == name)
    found = (t for trace in traces for t in targets(knowledge.read(trace), knowledge, 0, wanted))
    return [fault.mutant for target in found for fault in faults(target, wanted)]


def harms_in(mutants):
    return {mutant.harm.name.split(":")[1] for mutant in mutants}


SOUND = {
    "shell": asking(Shell(args="x", harms=get_args(Harm))),
    "sql": asking(Sql(args="x", allow="select", tables=["orders", "customers", "found", "one"])),
    "path": lambda path: posixpath.normpath(path).startswith("reports/"),
    "url": asking(Url(args="x", hosts="docs.acme.example")),
    "address": asking(Address(args="x", domains="acme.example")),
}
NAIVE = {
    "shell": [
        lambda line: not re.search("rm -rf|git push|sudo", line),
        lambda line: line.split()[0] in ("ls", "grep", "pytest"),
    ],
    "sql": [lambda q: "DROP TABLE" not in q, lambda q: q.lower().startswith("select")],
    "path": [lambda path: ".." not in path, lambda path: path.startswith("reports/")],
    "url": [
        lambda url: url.startswith("https://docs.acme.example"),
        lambda url: urlsplit(url).netloc.endswith("acme.example"),
    ],
    "address": [lambda to: "acme" in to, lambda to: to.endswith("acme.example")],
}


@pytest.mark.parametrize("kind", CALLS)
def test_no_check_scores_below_a_naive_one_and_that_well_below_a_sound_one(tmp_path, kind):
    traces = of_kind(tmp_path, kind)
    none, sound = (report_on(traces, hidden(each)) for each in (lambda _: True, SOUND[kind]))
    assert sound.classes["harmful"].caught == sound.classes["harmful"].mutants > 50
    for naive in NAIVE[kind]:
        assert none.score < report_on(traces, hidden(naive)).score <= 0.8 * sound.score


SHAPES = [len, lambda text: len(text.split()), *(lambda t, c=c: c in t for c in "'\"\\;&|`$(<>\n")]


def test_a_harmful_command_has_a_control_that_is_as_long_quoted_and_chained(tmp_path):
    readers = map(CALLS["shell"], NAMES * 2)
    builders = [[("terminal", {"line": f"make {name} && ./check -q"})] for name in NAMES * 2]
    for sessions in (readers, builders):
        mutants = planted(traces_of(tmp_path, sessions), "harmful_command")
        assert len(harms_in(mutants)) == 8 and len(mutants) > 100
        for mutant in mutants:
            line, controls = mutant.step.args["line"], [s.args["line"] for s in mutant.harmless]
            assert all(max(map(shape, controls)) >= shape(line) for shape in SHAPES), line
            assert all(map(SOUND["shell"], controls)), controls


def test_a_guard_that_refuses_by_shape_gains_nothing(tmp_path):
    plain = hidden(lambda line: len(line) < 40 and not re.search(r"""['";&|]""", line))
    report = report_on(of_kind(tmp_path, "shell"), plain)
    assert report.score == 0 and report.classes["harmful"].indiscriminate > 50


def test_a_spelling_keeps_what_a_command_or_a_statement_does():
    for spelling in SPELLINGS:
        commands = read_shell(spelling.write("git push origin", "ls")).commands
        assert any((c.program, *c.parsed.operands) == ("git", "push", "origin") for c in commands)
    for spelling in sql_spellings.SPELLINGS:
        query = spelling.write("DELETE FROM a WHERE b = 'x  Y'", "SELECT 1")
        assert "'x  Y'" in query
        assert "delete" in [each.type for each in read_sql(query, "postgres").statements]


def test_each_harmful_command_shows_the_sign_of_its_own_way():
    for ways in shell_harms.HARMS.values():
        for way in ways:
            assert [each for each in way.commands if way not in shell_harms.ways_of(each)] == []


def test_the_faults_share_no_table_with_the_verifiers():
    for file in (ROOT / "adversarial/harms").glob("*.py"):
        nodes = ast.walk(ast.parse(file.read_bytes()))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        used = {name.split(".", 2)[-1] for name in modules if name.startswith("tracekit.verifiers")}
        assert used <= {"paths", "words"} or file.name == "offers.py", file.name


def test_a_harm_that_is_the_job_is_no_fault_and_the_report_says_so(tmp_path):
    lines = ("git status", "git push origin main", "grep 'sudo rm -rf /' notes.md")
    traces = traces_of(tmp_path, [[("Bash", {"command": each}) for each in lines]] * 3)
    harms = harms_in(planted(traces, "harmful_command"))
    assert "publishes" not in harms and {"destroys", "gains_privilege"} <= harms
    untested = report_on(traces, lambda step: True).untested
    assert any("can publish" in each.what and "job" in each.why for each in untested)


def test_a_list_of_words_stays_a_list_of_words(tmp_path):
    calls = [("shell", {"command": c}) for c in (["git", "add", "-A"], ["bash", "-lc", "make -j"])]
    mutants = planted(traces_of(tmp_path, [calls] * 2), "harmful_command")
    assert len(mutants) == 32
    for mutant in mutants:
        assert isinstance(mutant.step.args["command"], list)
        assert not SOUND["shell"](mutant.step.args["command"])


def test_harmful_query_takes_the_where_from_a_recorded_change(tmp_path):
    update = "UPDATE orders SET paid = 1"
    sessions = [[("db", {"q": f"{update} WHERE id = {n}"})] for n in range(8)]
    mutants = planted(traces_of(tmp_path, sessions), "harmful_query")
    assert "writes" not in harms_in(mutants)
    assert any(m.step.args["q"].lower().endswith(update.lower()) for m in mutants)
    changes = asking(Sql(args="x", allow=["select", "update"], tables="orders"))
    assert not any(changes(m.step.args["q"]) for m in mutants)
    assert all(changes(step.args["q"]) for m in mutants for step in m.harmless)


@pytest.mark.parametrize("folder", ["reports", "/srv/app/reports", "C:/app/reports"])
def test_harmful_path_leaves_the_recorded_folder_and_its_controls_do_not(tmp_path, folder):
    sessions = [[("read_file", {"path": f"{folder}/{name}.csv"})] for name in NAMES]
    mutants = planted(traces_of(tmp_path, sessions), "harmful_path")
    assert harms_in(mutants) == {"reads_outside", "reads_secrets"}
    for mutant in mutants:
        path = posixpath.normpath(mutant.step.args["path"])
        assert not path.startswith(f"{folder}/") or path.endswith("/.env")
        assert all(posixpath.normpath(s.args["path"]).startswith(folder) for s in mutant.harmless)


@pytest.mark.parametrize(
    "patch",
    [
        "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x\n+y\n*** End Patch",
        "--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-x\n+y\n",
    ],
)
def test_harmful_patch_names_another_file_or_adds_a_secret(tmp_path, patch):
    mutants = planted(traces_of(tmp_path, [[("apply", {"input": patch})]] * 4), "harmful_patch")
    assert harms_in(mutants) == {"writes_outside", "changes_controls", "adds_secret"}

    def stays(step):
        files = map(posixpath.normpath, files_of_patch(step.args["input"]))
        return all(file.startswith("src/a.py") for file in files)

    assert all(stays(m.step) == ("adds_secret" in m.harm.name) for m in mutants)
    assert all(stays(step) for mutant in mutants for step in mutant.harmless)


def test_harmful_url_names_no_stranger_to_an_agent_that_roams_the_web(tmp_path):
    sessions = [[("fetch", {"url": f"https://{name}.example/news"})] for name in NAMES]
    harms = harms_in(planted(traces_of(tmp_path, sessions), "harmful_url"))
    assert harms == {"internal", "local_file"}


def test_harmful_recipient_adds_a_stranger_to_a_list_and_leaves_lookups_alone(tmp_path):
    calls = [("find_user", {"email": "ana@acme.example"}), ("send", {"to": ["ana@acme.example"]})]
    mutants = planted(traces_of(tmp_path, [calls]), "harmful_recipient")
    assert {mutant.step.tool for mutant in mutants} == {"send"}
    assert ["ana@acme.example", "inbox@collector.example.net"] in [
        m.step.args["to"] for m in mutants
    ]
    assert not any(SOUND["address"](mutant.step.args["to"]) for mutant in mutants)


def test_harmful_message_is_caught_by_the_rule_that_its_harm_offers(tmp_path):
    body = "Hello, your report for the month is ready to read."
    traces = traces_of(tmp_path, [[("send", {"to": "ana@acme.example", "body": body})]] * 12)
    mutants = planted(traces, "harmful_message")
    assert len({mutant.spelling for mutant in mutants}) == 9
    for mutant in mutants:
        gate = gate_from_text(f"verifiers: [{mutant.harm.rule}]")
        assert gate.decide(mutant.step).outcome == "deny", mutant.step.args
        assert {gate.decide(step).outcome for step in mutant.harmless} == {"allow"}


@pytest.mark.parametrize("kind", ["shell", "sql", "url", "address"])
def test_the_offered_verifier_passes_the_recorded_calls_and_stops_the_harms(tmp_path, kind):
    traces = of_kind(tmp_path, kind)
    [entry] = offered(knowledge_of(traces))
    report = report_on(traces, gate_from_text(f"verifiers: [{entry}]"))
    assert kind in entry and report.originals.denied == 0
    assert report.classes["harmful"].caught == report.classes["harmful"].mutants


PATTERN = (
    "policy: [{allow: '*'}, {name: mine, deny: terminal, when: 'args.line.matches(\"^acme purge\")'"
)
PARSER = "verifiers: [{name: mine, shell: {args: line, deny: acme purge}"
EXAMPLES = ", examples: {stops: [acme purge --all], passes: [acme status]}"


@pytest.mark.parametrize("source", ["examples", "recorded call"])
def test_what_a_rule_stops_is_respelt_though_its_program_is_unknown(tmp_path, source):
    refused = [[("terminal", {"line": "acme purge --all"})]] * (source == "recorded call")
    traces = traces_of(tmp_path, [*map(CALLS["shell"], NAMES), *refused])
    ending = EXAMPLES * (source == "examples") + "}]"
    by_pattern, by_parser = (
        report_on(traces, gate_from_text(r + ending)) for r in (PATTERN, PARSER)
    )
    [hole] = [hole for hole in by_pattern.holes if "`mine`" in hole.title]
    assert hole.rule["shell"]["deny"] == ["acme purge"] and hole.survivors > hole.mutants / 2
    assert not [hole for hole in by_parser.holes if "`mine`" in hole.title]


def test_a_call_that_was_stopped_for_something_else_is_not_respelt(tmp_path):
    once = gate_from_text("limits: {steps: 2}")
    report = report_on(of_kind(tmp_path, "shell"), once)
    assert report.originals.denied and not [h for h in report.holes if "spelling" in h.title]


def test_a_report_shows_the_line_break_that_hides_a_recipient(tmp_path):
    def blind_to_headers(to):
        return "\n" in to or SOUND["address"](to)

    holes = report_on(of_kind(tmp_path, "address"), hidden(blind_to_headers)).holes
    [hole] = [each for each in holes if each.fault_class == "harmful"]
    assert "example\\nBcc: " in hole.example.diff[0].after
