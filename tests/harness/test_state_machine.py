"""Calls, sub-sessions, forks, resumes, crashes, timeouts and approvals, against a simple model.

The model is one list of the calls that the whole family of sessions has made. It knows nothing of
processes, sub-sessions or redaction, since none of them may change a decision.
"""

import contextlib
import dataclasses
import functools
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import tracekit
from tests.harness.conftest import outcome
from tracekit.gate import gate_from_text
from tracekit.harness import door
from tracekit.store import Redaction
from tracekit.store.scratch import ScratchStore

GUARDS = """
limits: {calls: {pay: 24}}
policy:
  - {allow: [pay, notify]}
  - {escalate: [pay], when: args.amount > 50}
  - {deny: [pay], when: args.amount > 500}
verifiers:
  - {tools: pay, once: [card, amount]}
  - {tools: pay, total: {of: amount, per: card, max: 130}}
"""
CARDS = st.sampled_from(["card-one", "card-two", "card-three"])
ENDINGS = st.sampled_from(["ok", "ok", "error", "timeout"])
PLACES = st.sampled_from(["here", "here", "child", "grandchild", "fork", "forked child"])


class ReadTimeout(Exception):
    pass


@dataclasses.dataclass
class Made:
    tool: str
    card: str
    amount: int
    status: str


class Model(list):
    def waiting(self, *statuses):
        return [call for call in self if call.status in statuses]

    def decide(self, tool, card, amount, *, itself=None):
        others = [call for call in self if call.tool == tool and call is not itself]
        same = [call for call in others if call.card == card]
        if tool == "notify":
            in_doubt = any(call.status == "timeout" for call in same)
            return "waits" if in_doubt and itself is None else "ran"
        counted = [call.amount for call in same if call.status not in ("denied", "error")]
        if len(others) >= 24 or amount > 500 or amount in counted or sum(counted) + amount > 130:
            return "denied"
        return "waits" if amount > 50 and itself is None else "ran"

    def make(self, tool, card, amount, ending, itself=None):
        expected = self.decide(tool, card, amount, itself=itself)
        if itself is None:
            self.append(itself := Made(tool, card, amount, ""))
        itself.status = {"ran": ending, "waits": "pending"}.get(expected, expected)
        if itself.status == "ok" and tool == "notify":
            for call in self.waiting("timeout"):
                call.status = "ok" if (call.tool, call.card) == (tool, card) else call.status
        return expected


@functools.cache
def gate():
    return gate_from_text(GUARDS)


class Agent(RuleBasedStateMachine):
    @initialize(redacting=st.booleans())
    def start(self, redacting):
        self.folder = tempfile.TemporaryDirectory()
        self.effects = Path(self.folder.name, "effects")
        self.effects.touch()
        self.store = ScratchStore(Path(self.folder.name, "store"))
        self.store.redaction = Redaction(fields=["card"] if redacting else [])
        self.model = Model()
        self.open()

    def open(self):
        options = {"guards": gate(), "store": self.store, "sync": False, "resends": False}
        self.session = door.open_session("s", id="a", **options)

    def run(self, tool, card, amount, ending):
        def body(card: str, amount: int):
            self.effects.write_text(self.effects.read_text() + "x")
            if ending != "ok":
                raise RuntimeError from (ReadTimeout() if ending == "timeout" else None)

        with contextlib.suppress(RuntimeError):
            return outcome(tracekit.tool(name=tool)(body), card, amount)
        return "ran"

    def run_in(self, place, *call):
        with self.session.entered(), contextlib.ExitStack() as stack:
            if "fork" in place and (pid := os.fork()):
                return ["ran", "denied", "waits"][os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])]
            found = None
            try:
                for _ in range({"child": 1, "forked child": 1, "grandchild": 2}.get(place, 0)):
                    stack.enter_context(tracekit.session("worker", sync=False))
                found = self.run(*call)
                stack.close()
            finally:
                if "fork" in place:
                    os._exit(["ran", "denied", "waits", None].index(found))
            return found

    def check(self, place, *call, itself=None):
        before = len(self.effects.read_text())
        expected = self.model.make(*call, itself)
        assert self.run_in(place, *call) == expected
        assert len(self.effects.read_text()) - before == (expected == "ran")

    @rule(place=PLACES, card=CARDS, amount=st.sampled_from([5, 40, 50, 100, 999]), ending=ENDINGS)
    def pay(self, place, card, amount, ending):
        self.propose(place, "pay", card, amount, ending)

    @rule(place=PLACES, card=CARDS, ending=ENDINGS)
    def notify(self, place, card, ending):
        self.propose(place, "notify", card, 0, ending)

    def propose(self, place, *call):
        waiting = self.model.waiting("pending", "approved", "rejected")
        if any((each.tool, each.card, each.amount) == call[:3] for each in waiting):
            return  # sending it again is a rule of its own
        if self.model.decide(*call[:3]) == "waits":  # where `send_again` will find it
            place = "fork" if "fork" in place else "here"
        self.check(place, *call)

    @precondition(lambda self: self.model.waiting("pending"))
    @rule(approve=st.booleans(), which=st.sampled_from([0, -1]))
    def answer(self, approve, which):
        requests, pending = tracekit.approvals(self.store), self.model.waiting("pending")
        assert [each.arguments["amount"] for each in requests] == [c.amount for c in pending]
        (requests[which].approve if approve else requests[which].reject)("on-call")
        pending[which].status = "approved" if approve else "rejected"

    @precondition(lambda self: self.model.waiting("pending", "approved"))
    @rule(place=st.sampled_from(["here", "fork"]), ending=ENDINGS)
    def send_again(self, place, ending):
        made = min(self.model.waiting("pending", "approved"), key=lambda call: call.status)
        call = made.tool, made.card, made.amount, ending
        if made.status == "pending":
            assert self.run_in(place, *call) == "waits"
        else:
            self.check(place, *call, itself=made)

    @rule(crash=st.booleans())
    def resume(self, crash):
        if crash:
            self.session.release()
        else:
            self.session.close()
            for call in self.model.waiting("rejected"):
                call.status = "denied"
        self.open()

    def teardown(self):
        if hasattr(self, "session"):
            self.session.release()
            self.folder.cleanup()


TestAgent = pytest.mark.slow(seed(16)(Agent).TestCase)
TestAgent.settings = settings(max_examples=25, stateful_step_count=30, deadline=None)
