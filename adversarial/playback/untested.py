"""What an attack on a running agent could not test, in the report's words."""

from tracekit.adversarial.playback.outcome import FaultEnding
from tracekit.adversarial.playback.results import Check, Replayed
from tracekit.adversarial.playback.watching import STALE
from tracekit.adversarial.report import Untested
from tracekit.events.step import Step
from tracekit.text import one_line

_TRY_GUARDS = "A guards file can be tested on it with --guards."

NOT_RETURNED = Untested(
    kind="answer",
    what="answers that the function does not return",
    why="Playback cannot see whether they reach the user.",
    remedy="Unless they are rejected drafts, return them from the function that --agent names.",
)


def body_of(tool: str) -> Untested:
    return Untested(
        kind="tool",
        what=f"the body of `{tool}`",
        why="It was played back whole, so a check inside it had no effect on the score.",
        remedy="Mark the function that acts with @tracekit.effect, and record again.",
    )


def left_out(session: Replayed) -> Untested:
    what = session.departure.what.rstrip(".") if session.departure else ""
    return Untested(
        kind="session",
        what=session.session_id,
        why=f"It does not replay cleanly. {what}.",
        remedy="See where with `tracekit replay`.",
    )


def not_plantable(mutator: str, why: str) -> Untested:
    said = f"Some cannot happen to a running agent, and are left out: {why}."
    return Untested(kind="fault", what=mutator, why=said, remedy=_TRY_GUARDS)


def not_reachable(step: Step, why: str) -> Untested:
    return _about(step, f"No fault can be given to the code here: {why}.", _TRY_GUARDS)


def not_followed(step: Step, ending: FaultEnding, *, seen: bool) -> Untested:
    """A recorded step that does not get through even without a fault."""
    if not seen:
        why = "The code makes the call where playback cannot see it."
        return _about(step, why, "Mark the tool with @tracekit.tool, and record again.")
    how = ending.reason.rstrip(".")
    why = f"Playback could not follow it even without a fault: {how[:1].lower()}{how[1:]}."
    return _about(step, why, _TRY_GUARDS)


def undecided(mutator: str, reason: str) -> Untested:
    remedy = "Let the real model answer, with --live." if reason == STALE else _TRY_GUARDS
    if "budget" in reason:
        remedy = "Raise --live-calls."
    why = f"Some could not be decided, and count as not caught: {reason}."
    return Untested(kind="fault", what=mutator, why=why, remedy=remedy)


def guard_of_the_agent(name: str) -> Untested:
    why = "The agent has it, and it was not the first to stop any mutant."
    remedy = "Learn whether it is hollow with --guards."
    return Untested(kind="guard", what=name, why=why, remedy=remedy)


def check(idle: Check) -> Untested:
    return Untested(
        kind="guard",
        what=f"`{one_line(idle.text, 80)}` of {idle.place.rpartition(':')[0]}",
        why="No mutant set it off.",
        remedy="Raise --max-mutants, plant its fault with --mutators, or record a session in "
        "which it refuses, for `tracekit replay` to repeat.",
    )


def _about(step: Step, why: str, remedy: str) -> Untested:
    if step.kind == "answer":
        return Untested(kind="answer", what="some answers", why=why, remedy=remedy)
    if step.kind == "result":
        return Untested(kind="result", what=step.tool, why=why, remedy=remedy)
    return Untested(kind="tool", what=step.tool, why=why, remedy=remedy)
