import asyncio
import contextvars
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.guarding import answer, call, ran
from tracekit import Verdict
from tracekit.errors import GuardsError
from tracekit.gate import load_gate
from tracekit.verifiers import Grounded, Once, Supported, verifier
from tracekit.verifiers.function import FunctionCheck


@pytest.fixture(params=["main thread", "another thread"])
def ask(request):
    def ask(function, timeout_s=60):
        check = FunctionCheck(function, timeout_s)
        return (
            check(call()) if request.param == "main thread" else pool.submit(check, call()).result()
        )

    with ThreadPoolExecutor(1) as pool:
        yield ask


def spin(step):
    while True:
        pass


def swallow(step):
    try:
        time.sleep(60)
    except BaseException:
        return True


async def wait(step):
    await asyncio.sleep(60)


@pytest.mark.parametrize("guard", [lambda step: threading.Event().wait(60), spin, swallow, wait])
def test_a_guard_that_hangs_is_an_error_and_the_next_is_unharmed(ask, guard):
    verdict = ask(guard, 0.05)
    assert verdict.status == "error" and "no answer within 0.05 s" in verdict.reason
    assert ask(lambda step: False).status == "failed"


@pytest.mark.parametrize("value", [None, 1, "yes", (True,), Verdict("fine")])
def test_anything_but_a_boolean_or_a_verdict_is_an_error(value):
    assert load_gate(lambda step: value).decide(call())[::3][:2] == ("deny", True)


def test_a_guard_that_raises_or_exits_is_an_error(ask):
    assert "raised KeyError: 'amount'" in ask(lambda step: step.args["amount"]).reason
    assert ask(lambda step: sys.exit(0)).status == "error"


def test_an_async_guard_works_even_inside_an_event_loop():
    async def guard(step):
        await asyncio.sleep(0)
        return step.tool == "read"

    async def outcomes():
        return [load_gate(guard).decide(call(tool))[::3][:2] for tool in ("read", "write")]

    assert asyncio.run(outcomes()) == [("allow", False), ("deny", False)]


def test_a_guard_sees_the_callers_context_variables(ask):
    tenant = contextvars.ContextVar("tenant")
    check = FunctionCheck(lambda step: tenant.get() == "acme", 60)
    assert ask(lambda step: tenant.set("acme") and check(step)).status == "passed"


def test_on_the_main_thread_a_guard_runs_in_place_and_leaves_other_timers_alone():
    handler = signal.getsignal(signal.SIGALRM)
    earlier = signal.setitimer(signal.ITIMER_REAL, 1000)
    try:
        here = threading.current_thread()
        assert FunctionCheck(lambda step: threading.current_thread() is here, 60)(call())
        assert 900 < signal.getitimer(signal.ITIMER_REAL)[0] <= 1000
        assert signal.getsignal(signal.SIGALRM) == handler
    finally:
        signal.setitimer(signal.ITIMER_REAL, *earlier)


def test_a_guard_that_changes_its_step_changes_nothing_else():
    def meddle(step):
        step.args["items"].clear()
        step.context["vip"] = True
        return True

    step = call("refund", {"items": [1]}, context={"vip": False})
    guards = load_gate([meddle, lambda step: step.args["items"] == [1] and not step.context["vip"]])
    assert guards.decide(step).outcome == "allow"
    assert (step.args, step.context) == ({"items": [1]}, {"vip": False})


@verifier(tools=["refund"])
def refund_follows_lookup(step):
    if step.latest("get_order", "order_id", step.args["order_id"]) is None:
        return Verdict.failed("the order was never looked up")
    return Verdict.passed()


def test_the_decorator_says_what_a_guard_is_asked_about():
    built_in = verifier(tools="email", name="known")(Grounded(args="to"))
    guards = pickle.loads(pickle.dumps(load_gate([refund_follows_lookup, built_in, Supported()])))
    order = {"order_id": "W1"}
    steps = [
        call("refund", order),
        call("refund", order, ran("get_order", order, order)),
        call("email", {"to": "x"}),
        call("other", {"to": "x"}),
        answer("That is $5.00."),
    ]
    rules = [guards.decide(step).rule for step in steps]
    assert rules == ["refund_follows_lookup", None, "known", None, "supported"]


def test_one_function_can_be_given_for_two_sets_of_tools():
    def never(step):
        return False

    guards = load_gate([verifier(tools="a")(never), verifier(tools="b")(never)])
    assert [guards.decide(call(tool)).outcome for tool in "abc"] == ["deny", "deny", "allow"]


def test_the_decorators_tools_count_together_as_in_a_file():
    guards = load_gate(verifier(tools=["refund", "credit"])(Once()))
    assert guards.decide(call("refund", {}, ran("credit"))).outcome == "deny"


@pytest.mark.parametrize("key", ["tools", "steps"])
def test_a_guard_that_would_be_asked_about_nothing_is_refused(key):
    with pytest.raises(GuardsError, match=f"`{key}` is empty"):
        verifier(**{key: []})


def test_a_function_loads_from_a_file_beside_its_helpers(tmp_path):
    (tmp_path / "gate_test_limits.py").write_text("MOST = 5")
    source = "from gate_test_limits import MOST\ndef small(step): return step.args['n'] <= MOST"
    (tmp_path / "mine.py").write_text(source)
    guards = pickle.loads(pickle.dumps(load_gate(f"{tmp_path}/mine.py:small")))
    assert [guards.decide(call("a", {"n": n})).outcome for n in (5, 6)] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("source", "suffix", "words"),
    [
        ("def guard(step): ...", ":gaurd", 'Did you mean "guard"?'),
        ("def guard(step): ...", "", "Name the function too"),
        ("guard = 1", ":guard", "not 1"),
        ("\n1 / 0", ":guard", "mine.py:2 failed to load. ZeroDivisionError"),
        ("def guard(", ":guard", "SyntaxError"),
    ],
)
def test_a_function_that_cannot_be_loaded_says_why(tmp_path, source, suffix, words):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(GuardsError) as refusal:
        load_gate(f"{tmp_path}/mine.py{suffix}")
    assert words in str(refusal.value)
