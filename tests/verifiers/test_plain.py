"""Checks that take plain values, and verifier kinds from other packages."""

import pickle

import pytest

from tests.guarding import answer, call, gate
from tracekit.errors import GuardsError

CHECKS = """
class Unsafe(Exception): ...
class VeryUnsafe(Unsafe): ...

def is_safe(query): return "DROP" not in query
def is_unsafe(query): return "DROP" in query
def check_sql(query):
    if "DROP" in query:
        raise VeryUnsafe("no DROP, please")
def cleaned(query):
    check_sql(query)
    return query.strip()
async def check_later(query): check_sql(query)
def of_step(step): check_sql(step.args["query"])
def two(query, *, role="x"): return role == "admin" or is_safe(query)
def bare(query):
    if "DROP" in query:
        raise Exception("no")
    return {"": True}[query[8:]]
def exact(query): return query == "a\\0b"
"""


@pytest.fixture
def guards(tmp_path):
    (tmp_path / "checks.py").write_text(CHECKS)
    return lambda entry: gate(
        f"verifiers:\n  - {{python: checks.py:{entry}}}", folder=tmp_path, allow_code=True
    )


def decide(guards, query):
    decision = guards.decide(call("run_sql", {"query": query}))
    return "error" if decision.error else decision.outcome


@pytest.mark.parametrize(
    "entry",
    [
        "is_safe, pass: args.query",
        "is_safe, pass: args.query.upperAscii()",
        "is_unsafe, pass: args.query, denies_by: true",
        "check_sql, pass: args.query, denies_by: Unsafe",
        "cleaned, pass: args.query, denies_by: [ValueError, checks.Unsafe]",
        "check_later, pass: args.query, denies_by: Unsafe",
        "of_step, denies_by: Unsafe",
        "two, pass: [args.query]",
        "two, pass: {query: args.query, role: role}",
        "bare, pass: args.query, denies_by: Exception",
    ],
)
def test_a_plain_check_is_a_guard(guards, entry):
    loaded = pickle.loads(pickle.dumps(guards(entry)))
    assert [decide(loaded, query) for query in ("SELECT 1", "DROP t")] == ["allow", "deny"]


def test_the_exception_gives_the_reason(guards):
    loaded = guards("check_sql, pass: args.query, denies_by: Unsafe")
    assert loaded.decide(call("run_sql", {"query": "DROP t"})).reason == "no DROP, please"


@pytest.mark.parametrize(
    ("entry", "query"),
    [
        ("check_sql, pass: args.query, denies_by: Unsafe", 5),
        ("bare, pass: args.query, denies_by: Exception", "SELECT 100"),
        ("check_sql, pass: args.query", "SELECT 1"),
        ("cleaned, pass: args.query", "SELECT 1"),
    ],
)
def test_any_other_exception_or_answer_is_an_error(guards, entry, query):
    assert decide(guards(entry), query) == "error"


def test_the_function_gets_the_very_value_that_the_tool_gets(guards):
    assert decide(guards("exact, pass: args.query"), "a\0b") == "allow"


def test_only_a_tool_that_has_no_such_argument_goes_unasked(guards):
    every, other = guards("is_safe, pass: args.query"), call("ls", {"path": "."})
    assert every.decide(other).outcome == "allow"
    assert every.decide(
        other._replace(definition={"parameters": {"properties": {"query": {}}}})
    ).error
    assert guards("is_safe, pass: args.query, tools: ls").decide(other).error


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("check_sql, pass: args.query, denies_by: Unsfe", 'Did you mean "Unsafe"'),
        ("is_safe, pass: [args.a, args.b]", "does not fit is_safe"),
        ("two, pass: {querry: args.a}", "does not fit two"),
        ("is_safe, pass: arg.query", 'Did you mean "args"'),
    ],
)
def test_a_mistake_is_refused_with_its_line(guards, entry, words):
    with pytest.raises(GuardsError, match=f"guards.yaml:2: .*{words}"):
        guards(entry)


def test_pass_goes_with_python_only():
    with pytest.raises(GuardsError, match="with `python` only"):
        gate("verifiers: [{once: true, pass: args.query}]")


KIND = """
from typing import ClassVar
from pydantic import BaseModel

class Short(BaseModel):
    steps: ClassVar = ("answer",)
    most: int = 3

    def __call__(self, step):
        return len(step.text) <= self.most
"""


def test_a_package_adds_a_kind_of_verifier_with_options(install_plugin):
    install_plugin("tracekit.verifiers", KIND, short="Short")
    for options, outcome in (("true", "deny"), ("{most: 9}", "allow")):
        loaded = pickle.loads(pickle.dumps(gate(f"verifiers: [short: {options}]", allow_code=True)))
        assert loaded.decide(answer("Hello")).outcome == outcome
    for text, words in (
        ("short: {mots: 9}", ':2: .*Did you mean "most"'),
        ("short: {most: many}", ":2: .*integer"),
        ("shrot: true", ':2: .*Did you mean "short"'),
    ):
        with pytest.raises(GuardsError, match=words):
            gate(f"verifiers:\n  - {text}", allow_code=True)
    with pytest.raises(GuardsError, match="rules only"):
        gate("verifiers: [short: true]")


@pytest.mark.parametrize(
    ("entries", "words"), [({"once": "Short"}, "is taken"), ({"x": "ClassVar"}, "pydantic model")]
)
def test_an_unusable_kind_is_refused(install_plugin, entries, words):
    install_plugin("tracekit.verifiers", KIND, **entries)
    with pytest.raises(GuardsError, match=words):
        gate("verifiers: [x: true]", allow_code=True)
