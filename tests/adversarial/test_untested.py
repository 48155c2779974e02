"""A report says what it did not test, and a guard that cannot be scored stops the run."""

import re
import time

import pytest

from tests.adversarial import billing
from tests.guarding import gate
from tracekit.adversarial import attack, mutator
from tracekit.adversarial.faults.mutant import Unplanted
from tracekit.adversarial.grading.thresholds import grade
from tracekit.adversarial.reports import FORMATS
from tracekit.cli.attack_report import show_attack
from tracekit.errors import GuardsError, TracekitError

SESSIONS = billing.sessions(4)
GUARDS = """
tools:
  refund: {}
  fetch_page: {effect: read, untrusted: true}
  close_account: {effect: irreversible}
policy:
  - {name: everything, allow: "*"}
  - {name: gold, allow: refund, when: has(context.tier)}
  - {name: injection, deny: refund, when: from_untrusted(args.card_id)}
  - {name: interns, deny: refund, roles: intern, when: args.amount > 5}
verifiers:
  - {name: sound, tools: refund, require: args.amount > 0}
  - {name: lax, tools: refund, require: args.amount < 1e99}
  - {name: no-note, tools: refund, require: '!has(args.note)'}
  - {name: never-called, tools: close_account, once: true}
"""
CHECKS = """
class Unsafe(Exception): ...

def check_amount(amount):
    if amount <= 0:
        raise Unsafe("not above 0")

def is_known(card: str):
    return "stolen" not in card
"""


def run(guards, **options):
    return attack(SESSIONS, guards, workers=1, **options)


@pytest.fixture(scope="module")
def report():
    return run(gate(GUARDS))


def test_hollow_and_untested_are_different_findings(report):
    states = {name: guard.state for name, guard in report.guards.items()}
    assert (states["sound"], states["lax"]) == ("tested", "hollow")
    why = {each.what: each.why for each in report.untested}
    assert "`untrusted`" in why["injection"]
    assert "args.note" in why["no-note"]
    assert "role" in why["interns"]
    assert "No session called" in why["never-called"]
    assert "No session called" in why["close_account"]
    assert "context.tier" in why["gold"]
    hollow = {finding.subject for finding in report.findings if finding.kind == "never_fires"}
    assert "lax" in hollow
    assert hollow.isdisjoint(why)


def test_every_format_gives_coverage_and_untested_before_the_holes(report, capsys):
    show_attack(report)
    pages = {suffix: render(grade(report)) for suffix, render in FORMATS.items()}
    for name, page in {**pages, "terminal": capsys.readouterr().out}.items():
        coverage = page.index('"coverage"' if name == ".json" else "Faults reached")
        assert coverage < page.index("never-called") < page.rindex(report.holes[0].id), name


def test_a_fault_that_could_not_be_planted_lowers_the_score():
    @mutator("inconsistent")
    def unreadable(target):
        yield Unplanted("the invoice", "It is a picture.", "Send text.")

    blind, seeing = run(billing.sound, mutators=[unreadable]), run(billing.sound)
    assert blind.score < seeing.score
    assert (blind.mutants, blind.caught) == (seeing.mutants, seeing.caught)
    assert "the invoice" in [each.what for each in blind.untested]


def test_a_plain_check_stops_the_run_until_it_is_told_what_to_pass(tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    with pytest.raises(GuardsError, match=r"(?s)no score.*TypeError.*pass: args.*denies_by"):
        run(f"{tmp_path}/checks.py:check_amount")
    entry = "{python: checks.py:check_amount, pass: args.amount, denies_by: Unsafe}"
    told = run(gate(f"verifiers: [{entry}]", folder=tmp_path, allow_code=True))
    assert (told.guards["check_amount"].state, told.errors) == ("tested", 0)


def test_a_plain_check_that_takes_the_step_without_a_murmur_is_pointed_out(tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    findings = run(f"{tmp_path}/checks.py:is_known").findings
    assert any("`pass`" in each.text for each in findings if each.kind == "never_fires")


def test_a_slow_guard_is_announced_before_it_is_asked_much():
    asked, said = [], []

    def paid(step):
        asked.append(step)
        time.sleep(0 if said else 0.002)
        return True

    run(paid, announce=lambda text: said.append((len(asked), text)))
    [(before, text)] = said
    estimate = int(re.search(r"about ([\d,]+) times", text)[1].replace(",", ""))
    assert before <= 2
    assert estimate == pytest.approx(len(asked), rel=0.3)


def test_a_package_adds_mutators(install_plugin):
    source = (
        "from tracekit.adversarial import Mutant, mutator\n"
        "@mutator('process')\n"
        "def at_night(target): yield Mutant(target.step._replace(time_us=0), 'nobody works')\n"
        "ALL = [at_night]"
    )
    install_plugin("tracekit.mutators", source, night="ALL")
    found = run(billing.sound)
    assert found.mutator_set.endswith("+at_night")
    assert found.classes["process"].mutators["at_night"].survived == 4
    install_plugin("tracekit.mutators", "def plain(target): ...", other="plain")
    with pytest.raises(TracekitError, match="no mutator"):
        run(billing.sound)


def test_a_guard_that_crashes_only_on_tools_that_are_not_attacked_is_pointed_out():
    findings = run(lambda step: bool(step.args["invoice_id"])).findings
    [text] = [each.text for each in findings if each.kind == "crashes"]
    assert "get_account, verify_identity" in text
