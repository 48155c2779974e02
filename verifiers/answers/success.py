"""`no_false_success`: an action that an answer claims is one that a call carried out."""

import re
from collections.abc import Iterable

from tracekit.events.encoding import as_text
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers import earlier
from tracekit.verifiers.answers.actions import (
    ActionClaim,
    action_of,
    admits_failure,
    claims,
    clauses,
    is_lookup,
    terms,
)
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.phrases import quote

_FAILED = ("error", "timeout", "denied", "awaiting", "cancelled", "unknown")
_LONGEST_VALUE = 60
_TO_THE_USER = re.compile(r"\b(?:to|for) you\b")


class NoFalseSuccess(Builtin):
    """An answer claims no action whose call failed, was stopped or was never made.

    A claim is tied to a call by the words of the tool's name and by the values of its arguments.
    """

    shorthand = "tools"
    steps = ("answer",)

    tools: OneOrMore[str] | None = None
    """The tools whose actions matter. The default is all."""

    @property
    def looks_up(self) -> tuple[str, ...]:
        return self.tools or ()

    def __call__(self, step: Step) -> Verdict:
        said = list(clauses(step.text if step.kind == "answer" else earlier.text_in(step)))
        made = [claim for clause in said for claim in claims(clause)]
        if not made:
            return Verdict.not_applicable("it claims no action")
        admitted = any(map(admits_failure, said))
        turn = list(earlier.since_user_spoke(step.history))
        for claim in made:
            if call := self._failed_call(claim, step, turn, admitted):
                reason = f"it says {quote(claim.clause)}, but {call.tool} ended as {call.status}"
                if call.ok:
                    reason = f"it says {quote(claim.clause)}, but {call.tool} reported a failure"
                return Verdict("failed", reason, cites=(call.event_id,))
            if missing := self._missing_call(claim, step):
                return Verdict.failed(f"it says {quote(claim.clause)}, but {missing}")
        return Verdict.passed()

    def _matters(self, tool: str) -> bool:
        return earlier.among(tool, self.tools or ("*",))

    def _failed_call(
        self, claim: ActionClaim, step: Step, turn: list[Call], admitted: bool
    ) -> Call | None:
        """The failed call that a claim is about, if no other call makes the claim true."""
        about = [call for call in step.calls if claim.fit(call.tool)]
        if not about:
            claims_success = claim.verb is None or (
                claim.voice != "state" and claim.is_known_action
            )
            return self._last_failure(claim, turn) if claims_success and not admitted else None
        this_turn = {call.event_id for call in turn}
        worked = [call for call in step.calls if _worked(call)]
        for call in about[::-1]:
            if _failed(call) and self._matters(call.tool):
                recent = call.event_id in this_turn
                stale = {other.event_id for other in worked} - this_turn if recent else set()
                if not any(_explains(o, claim, call, o.event_id in stale) for o in worked):
                    return call
        return None

    def _last_failure(self, claim: ActionClaim, turn: list[Call]) -> Call | None:
        """For a claim that names no tool's action: a failure that nothing made up for."""
        newest = {call.tool: call for call in turn[::-1]}
        acted = any(_worked(call) and not is_lookup(call.tool) for call in turn)
        for call in newest.values():
            beside_the_point = acted and (is_lookup(call.tool) or not claim.is_vague)
            if _failed(call) and self._matters(call.tool) and not beside_the_point:
                return call
        return None

    def _missing_call(self, claim: ActionClaim, step: Step) -> str | None:
        """Why no call can have done what is claimed, or None if one may have."""
        if claim.verb is None or any(claim.fit(call.tool) for call in step.calls):
            return None
        known = {*step.offered, *(tool for tool in self.tools or () if tool.isidentifier())}
        fitting = [
            t for t in sorted(known) if claim.fit(t) and self._matters(t) and not is_lookup(t)
        ]
        tool = max(fitting, key=claim.fit, default=None)
        worked = [call for call in step.calls if _worked(call)]
        reported = _reported(claim, worked, tool)
        concerns_the_user = claim.voice == "perfect" and _TO_THE_USER.search(claim.clause)
        if claim.voice != "own" and (reported or not (tool or concerns_the_user)):
            return None
        if claim.voice == "state" and worked:
            return None  # "it was booked in May" describes a record that was looked up
        if any(not is_lookup(call.tool) for call in worked):
            # Another action may have had this effect too, so the tool must fit closely.
            sure = tool is not None and claim.fit(tool) > 3 and not reported
            return f"{tool} was never called" if sure else None
        if tool is not None and (claim.voice == "own" or claim.fit(tool) >= 3):
            return f"{tool} was never called"
        is_news = claim.voice == "own" or concerns_the_user
        return "no call did that" if is_news and _has_effect(claim) and not self.tools else None


def _has_effect(claim: ActionClaim) -> bool:
    """False for what an agent can do in words alone: "I have added a table", "I made a list"."""
    if claim.verb in terms("create open file"):
        return bool(terms(claim.clause) & terms("ticket issue account event task case invoice"))
    return claim.verb in terms(
        "send email notify forward cancel delete book schedule reserve order buy purchase refund "
        "reimburse pay charge transfer upload deploy publish push merge submit save"
    )


def _failed(call: Call) -> bool:
    result = call.result if isinstance(call.result, dict) else {}
    says_so = result.get("success") is False or result.get("ok") is False or result.get("error")
    return call.status in _FAILED or bool(says_so) or result.get("status") in ("error", "failed")


def _worked(call: Call) -> bool:
    return call.status in ("ok", "withheld") and not _failed(call)


def _reported(claim: ActionClaim, calls: Iterable[Call], tool: str | None = None) -> bool:
    """Whether a result has the claim's verb, as the status of an order cancelled long ago does."""
    verbs = {claim.verb, action_of(tool)} if tool and claim.is_vague else {claim.verb}
    return any(verbs & terms(call.result_text or "") for call in calls)


def _named(claim: ActionClaim, call: Call) -> set[str]:
    """The words of a call's short arguments that the claim repeats."""
    values = (str(value) for value in leaves(call.args) if len(str(value)) <= _LONGEST_VALUE)
    return _words(claim.clause) & _words(" ".join(values)) - _words(call.tool)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{3,}|[^\W_]*\d[^\W_]*", text.lower())) - {
        "the",
        "and",
        "for",
        "your",
    }


def _explains(worked: Call, claim: ActionClaim, failed: Call, stale: bool) -> bool:
    """Whether a call that worked is what the claim is about, rather than the one that failed.

    A `stale` one, from before the user last spoke, must be named by one of its values.
    """
    fit, rival = claim.fit(worked.tool), claim.fit(failed.tool)
    if stale and not _named(claim, worked) - _named(claim, failed) and fit <= rival:
        return worked.tool == failed.tool and worked.args == failed.args
    told = _words(f"{as_text(worked.args)} {worked.result_text}")
    if fit < rival:
        same_action = fit >= min(rival, 2) or _reported(claim, [worked])
        return (
            same_action
            and rival <= 3
            and not is_lookup(worked.tool)
            and _named(claim, failed) <= told
        )
    return fit > rival or _named(claim, failed) <= told
