"""Calls, approvals, crashes and resumptions in any order."""

import json
import shutil
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import tracekit
from tracekit.harness.lifecycle import close_session, open_session, release_session
from tracekit.harness.scope import SCOPE, Scope

GUARDS = """
tools: {pay: {effect: irreversible}}
policy:
  - {allow: [pay]}
  - {escalate: [pay], when: args.amount > 50}
  - {deny: [pay], when: args.amount > 500}
"""


class Agent(RuleBasedStateMachine):
    def __init__(self):
        from tracekit.gate import load_gate

        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "guards.yaml").write_text(GUARDS)
        self.gate = load_gate(self.folder / "guards.yaml")
        self.path = self.folder / "store"
        self.runs = []
        self.approved = Counter()
        self.crash_in_tool = False
        self.harness = tracekit.Harness({"pay": self.pay})
        self.open()

    def open(self):
        self.store = tracekit.Store(self.path)
        self.session = open_session("s", id="a", store=self.store, gate=self.gate, sync=False)

    def pay(self, amount: int):
        seq = SCOPE.get().call
        decisions = [
            r for r in self.store.load("a").records if (r.kind, r.step) == ("decision", seq)
        ]
        assert decisions[-1].outcome == "allow", "a tool ran with no allowance on record"
        self.runs.append((seq, amount))
        if self.crash_in_tool:
            self.freeze()

    def freeze(self):
        """Go on from the files as they are now, as the process after a killed one would."""
        self.path = Path(shutil.copytree(self.path, tempfile.mkdtemp(dir=self.folder) + "/store"))

    @rule(id=st.sampled_from("ab"), amount=st.sampled_from([5, 100, 999]), crash=st.booleans())
    def call(self, id, amount, crash):
        self.crash_in_tool, path = crash, self.path
        token = SCOPE.set(Scope(self.session))
        try:
            call = {"id": id, "name": "pay", "arguments": json.dumps({"amount": amount})}
            assert "AssertionError" not in self.harness.run(call)["content"]
        except tracekit.ApprovalRequired:
            pass
        finally:
            SCOPE.reset(token)
        if self.path != path:
            release_session(self.session)
            self.open()

    @rule(approve=st.booleans(), newest=st.booleans())
    def answer(self, approve, newest):
        if waiting := tracekit.approvals(self.store):
            approval = waiting[-1 if newest else 0]
            (approval.approve if approve else approval.reject)("on-call")
            self.approved[approval.arguments["amount"]] += approve

    @rule(crash=st.booleans())
    def restart(self, crash):
        (release_session if crash else close_session)(self.session)
        self.open()

    @invariant()
    def no_call_ran_twice(self):
        assert len(self.runs) == len({seq for seq, _ in self.runs})

    @invariant()
    def nothing_ran_beyond_what_was_allowed(self):
        amounts = Counter(amount for _, amount in self.runs)
        assert amounts[999] == 0
        assert amounts[100] <= self.approved[100]

    @invariant()
    def a_payment_in_doubt_ran_again_only_by_approval(self):
        records = self.store.load("a").records
        approved = {r.step for r in records if r.outcome == "approved"}
        unknown = {r.step for r in records if r.outcome == "unknown"}
        small = [seq for seq, amount in self.runs if amount == 5]
        assert all(b in approved for a, b in pairwise(small) if a in unknown)

    def teardown(self):
        release_session(self.session)
        shutil.rmtree(self.folder)


TestAgent = Agent.TestCase
TestAgent.settings = settings(max_examples=40, stateful_step_count=30)
