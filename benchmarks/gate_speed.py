"""Decisions a second: the gate against Microsoft's Agent Governance Toolkit, on one deny rule.

    python -m benchmarks.gate_speed

The peer is installed under .tools/ on the first run. Its `govern()` wrapper is the documented way
in and also keeps an audit log in memory, so its bare policy engine is timed too. Each figure is CPU
time, the best of several rounds, and the two sides take turns.
"""

import inspect
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import peers
from tracekit import Step
from tracekit.events.history import Call, History
from tracekit.gate import gate_from_text, load_gate

PEER = "agent-governance-toolkit-core==5.0.0"
TURNS = 3

ONE_RULE = """
policy:
  - {allow: refund}
  - {deny: refund, when: args.amount > 200}
"""
FIVE_RULES = """
policy:
  - {allow: [get_order, refund], roles: [support]}
  - {deny: refund, when: context.fraud_review}
  - {escalate: refund, when: args.amount > 200}
verifiers:
  - tools: refund
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount > 0 && args.amount <= order.total
  - {tools: refund, require: 'args.order_id.startsWith("W")'}
"""
BUILT_IN = """
verifiers:
  - {tools: refund, grounded: order_id}
  - {tools: refund, after: {tools: get_order, same: order_id}}
  - {tools: refund, total: {of: amount, max: 1000000}}
  - {tools: refund, once: order_id}
"""
PEER_RULE = """
apiVersion: governance.toolkit/v1
name: refunds
agents: ["*"]
default_action: allow
rules:
  - {name: large, condition: "action.type == 'refund' and amount.value > 200", action: deny}
"""
PEER_SCRIPT = """
import json, sys, time, warnings
warnings.simplefilter("ignore")
from agentmesh.governance import govern

refund = govern(lambda **_: True, policy=sys.argv[1], on_deny=lambda _: False)

def engine(amount):
    context = {"action": {"type": "refund"}, "amount": {"value": amount}}
    return refund.engine.evaluate("*", context).allowed

assert refund(action="refund", amount=20) and not refund(action="refund", amount=201)
assert engine(20) and not engine(201)
print(json.dumps({
    "peer, govern()": microseconds(lambda: refund(action="refund", amount=20)),
    "peer, policy engine alone": microseconds(lambda: engine(20)),
}))
"""


def microseconds(call, rounds=15, calls=500):
    def one_round():
        started = time.process_time()
        for _ in range(calls):
            call()
        return (time.process_time() - started) / calls * 1e6

    return min(one_round() for _ in range(rounds))


def refund_after(calls, amount=20):
    """A refund that comes after so many calls, and the lookup of its own order."""
    earlier = []
    for number in range(calls // 2 + 1):
        order = {"order_id": f"W{number}"}
        earlier.append(Call(f"s:{number}", "get_order", order, "ok", {**order, "total": 400.0}))
        earlier.append(Call(f"s:{number}r", "refund", {**order, "amount": 1}, "ok", {}))
    history, context = History.of(earlier[:-1]), {"fraud_review": False}
    return Step("call", "refund", {**order, "amount": amount}, history, "support", context)


def time_gate():
    def timed(gate, calls=50):
        step = refund_after(calls)
        assert gate.decide(step).outcome == "allow"
        assert gate.decide(refund_after(calls, amount=2e6)).outcome == "deny"
        return microseconds(lambda: gate.decide(step))

    function = load_gate(lambda step: step.args["amount"] <= 200)
    with ThreadPoolExecutor(1) as pool:
        off_main = pool.submit(timed, function).result()
    return {
        "one rule": timed(gate_from_text(ONE_RULE)),
        "five rules, step 50": timed(gate_from_text(FIVE_RULES)),
        "five rules, step 5,000": timed(gate_from_text(FIVE_RULES), 5000),
        "four built-in verifiers, step 50": timed(gate_from_text(BUILT_IN)),
        "four built-in verifiers, step 5,000": timed(gate_from_text(BUILT_IN), 5000),
        "a Python guard": timed(function),
        "a Python guard, off the main thread": off_main,
    }


def main():
    python, best = peers.python_with("agentmesh", PEER), {}
    for _ in range(TURNS):
        peer = peers.run(python, inspect.getsource(microseconds) + PEER_SCRIPT, PEER_RULE)
        for name, took in (peer | time_gate()).items():
            best[name] = min(took, best.get(name, took))
    for name, took in best.items():
        print(f"{name:<38}{took:8.1f} µs{1e6 / took:10,.0f} a second")
    for name in peer:
        print(f"one rule against {name}: {best[name] / best['one rule']:.2f} times as fast")


if __name__ == "__main__":
    main()
