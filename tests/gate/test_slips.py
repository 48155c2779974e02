"""A typing slip in a guards file is read as it was meant, or else warned of with its line."""

import pytest

from tests.guarding import call, gate
from tracekit.errors import GuardsWarning

pytestmark = pytest.mark.filterwarnings("error")

ALL = 'policy:\n  - allow: "*"\n'
TOOLS = "tools: {refund: {}}\n"
STEP = call(
    "refund", {"country": "SE", "payee": "Acme, Inc."}, role="intern", facts={"environment": "prod"}
)


@pytest.mark.parametrize(
    "rule",
    [
        "deny: cancel, refund",
        "deny: cancel,refund",
        'deny: ["cancel, refund"]',
        "deny: cancel|refund",
        "deny: cancel\uff0crefund",
        "deny: \u201crefund\u201d",
        "deny: \u201ccancel, refund\u201d",
        "deny: [\u2018cancel\u2019, \u2018refund\u2019]",
        "deny: refund\xa0",
        "deny: refund\n    roles: support, intern",
        "deny: refund\n    roles: \u201cintern\u201d",
        "deny: refund\n    roles: '*'",
        "deny: refund\n    roles: int*",
        "deny: refund\n    environments: staging; prod",
        "deny: refund\n    environments: '*'",
        "deny: refund\n    resources:\n      country: NO, SE",
        "deny: refund\n    resources:\n      payee: Acme, Inc.",
    ],
)
def test_a_plain_slip_is_read_as_it_was_meant(rule):
    decision = gate(f"{ALL}  - {rule}\n    name: mine").decide(STEP)
    assert (decision.outcome, decision.rule, decision.error) == ("deny", "mine", False)


def test_a_verifier_and_an_allow_rule_take_names_with_commas():
    text = "policy:\n  - allow: cancel, refund\n    roles: support, intern\n"
    assert gate(text).decide(STEP).outcome == "allow"
    text += "verifiers:\n  - tools: cancel, refund\n    require: false"
    assert gate(text).decide(STEP).outcome == "deny"


def test_a_tool_in_typographic_quotes_keeps_its_settings_and_its_limit():
    guards = gate("tools:\n  \u201ca\u201d: {untrusted: true}\nlimits: {calls: {\u201ca\u201d: 0}}")
    assert guards.tool("a").untrusted
    assert guards.decide(call("a")).outcome == "deny"


def test_every_role_takes_in_a_session_without_one_only_to_restrict_it():
    assert gate(ALL + "  - {deny: refund, roles: '*'}").decide(call()).outcome == "deny"
    allowing = gate("policy: [{allow: refund, roles: '*'}]")
    assert [allowing.decide(step).outcome for step in (STEP, call())] == ["allow", "deny"]


def test_a_comma_never_widens_a_grant_of_resources():
    text = "policy:\n  - allow: refund\n    resources:\n      payee: Acme, Inc."
    with pytest.warns(GuardsWarning, match=r"guards.yaml:4: .* is read as one value"):
        guards = gate(text)
    assert guards.decide(STEP).outcome == "allow"
    assert guards.decide(call("refund", {"payee": "Acme"})).outcome == "deny"
    assert gate(text.replace("Acme, Inc.", "'Acme, Inc.'")).decide(STEP).outcome == "allow"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TOOLS + ALL + "  - deny: refnd*", ':4: "refnd\\*" matches no tool'),
        (TOOLS + "verifiers:\n  - {tools: [refund, 'x_*'], once: true}", ":3: .* matches no tool"),
        (ALL + "  - deny: Bash(git push:*)", ":3: .* under `when`"),
        (ALL + "  - {deny: refund, when: untrusted}", ":3: .* `untrusted: true`"),
        ("let: {bad: from_untrusted(args.to)}\nverifiers:\n  - require: '!bad'", ":3: .*untrusted"),
        ("verifiers:\n  - grounded: to, cc", r":2: .* Write \[to, cc\]"),
        ("verifiers:\n  - shell:\n      args: c\n      deny: git push, rm", ":4: .* one value"),
        ("verifiers:\n  - grounded: [\u201cto\u201d]", ":2: .* typographic quotes"),
    ],
)
def test_a_doubtful_rule_is_warned_of_with_its_line(text, words):
    with pytest.warns(GuardsWarning, match=words):
        gate(text)


@pytest.mark.parametrize(
    "text",
    [
        ALL + "  - deny: isue_*",
        ALL + "  - deny: issue_.*",
        ALL + "  - deny: issue_refund cancel",
        "tools: {isue_refund: {}}\nverifiers:\n  - {tools: isue_refund, once: true}",
    ],
)
def test_a_name_that_nearly_matches_a_real_tool_is_warned_of(text):
    guards = gate(text)
    guards.check_spelling({"get_order": None})
    with pytest.warns(GuardsWarning, match=':3: .* does not match the tool "issue_refund"'):
        guards.check_spelling({"issue_refund": None})


@pytest.mark.parametrize("slip", ["roles: Intern", "roles: support intern", "environments: Prod"])
def test_a_role_or_environment_that_nearly_matches_is_warned_of(slip):
    with pytest.warns(GuardsWarning, match=":4: .* does not apply to"):
        gate(f"{ALL}  - deny: refund\n    {slip}").decide(STEP)


def test_sound_files_load_without_a_warning():
    gate(TOOLS + "policy: [{allow: [refund, 'mcp__*']}, {deny: ['mcp__db__*', 're*']}]")
    both = "tools: {user: {}, users: {}}\nverifiers: [{tools: user, once: true}]"
    gate(both).check_spelling({"users": None})
