"""Asks a model several times at once, and makes one verdict of its votes."""

import importlib
import threading
import time
from collections import Counter
from typing import Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.events.usage import Usage
from tracekit.events.verdict import Verdict
from tracekit.text import one_line
from tracekit.verifiers.judge.clients import JudgeReply, complete
from tracekit.verifiers.judge.prompt import Prompt, Vote, read_vote
from tracekit.verifiers.judge.settings import JudgeSettings

_REASON_CHARS = 600


class _Ballot(NamedTuple):
    duration_s: float
    reply: JudgeReply | None = None
    vote: Vote | None = None
    error: str | None = None


def poll(settings: JudgeSettings, prompt: Prompt) -> Verdict:
    """The verdict of more than half of the votes, within the time limit.

    Without such a majority it is an error if a vote was lost, and an escalation otherwise.
    """
    ballots = _ballots(settings, prompt)
    verdict = _tally(ballots, prompt)
    fit = {"events_left_out": prompt.transcript.left_out, "events_cut": prompt.transcript.shortened}
    votes = [ballot.vote.verdict if ballot.vote else "error" for ballot in ballots]
    return verdict._replace(
        values={"votes": votes} | {name: count for name, count in fit.items() if count},
        model_calls=tuple(_model_call(ballot, settings, prompt) for ballot in ballots),
    )


def _ballots(settings: JudgeSettings, prompt: Prompt) -> list[_Ballot]:
    late = _Ballot(settings.timeout_s, error=f"no reply within {settings.timeout_s:g} s")
    ballots = [late] * settings.votes

    def cast(index: int) -> None:
        ballots[index] = _ballot(settings, prompt)

    importlib.import_module(settings.provider)  # slow the first time, so before the clock starts
    # A client's own time limit starts again with each byte and each retry, so ours is outside it.
    deadline = time.monotonic() + settings.timeout_s
    threads = [threading.Thread(target=cast, args=[i], daemon=True) for i in range(settings.votes)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(deadline - time.monotonic())
    return list(ballots)


def _ballot(settings: JudgeSettings, prompt: Prompt) -> _Ballot:
    started, reply, vote, problem = time.monotonic(), None, None, None
    try:
        reply = complete(settings, prompt)
        if reply.broken_off:
            raise TracekitError(f"its reply was broken off ({reply.broken_off})")
        vote = read_vote(reply.text)
    except TracekitError as error:
        problem = str(error)
    except Exception as error:
        problem = f"{type(error).__name__}: {one_line(str(error), 300)}"
    return _Ballot(time.monotonic() - started, reply, vote, problem)


def _tally(ballots: list[_Ballot], prompt: Prompt) -> Verdict:
    votes = [ballot.vote for ballot in ballots if ballot.vote]
    counts = Counter(vote.verdict for vote in votes)
    majority = next((word for word, count in counts.items() if 2 * count > len(ballots)), None)
    if majority is None and (error := next((b.error for b in ballots if b.error), None)):
        return Verdict.error(f"The judge gave no verdict: {error}")

    deciding = [v for v in votes if (v.verdict == majority if majority else v.verdict != "pass")]
    reason = one_line(deciding[0].reason, _REASON_CHARS)
    events = prompt.transcript.events
    numbers = sorted({number for vote in deciding for number in vote.cites} & events.keys())
    if majority == "pass":
        verdict = Verdict.passed(reason)
    elif majority == "fail":
        verdict = Verdict.failed(reason or "The judge failed it and gave no reason.")
    else:
        doubt = "The judge is unsure." if majority else "The judge's votes are split."
        verdict = Verdict.escalate(f"{doubt} {reason}".strip())
    return verdict._replace(cites=tuple(events[number] for number in numbers))


def _model_call(ballot: _Ballot, settings: JudgeSettings, prompt: Prompt) -> dict[str, Any]:
    call = {
        "model": settings.model,
        "usage": ballot.reply.usage.checked() if ballot.reply else Usage(),
        "duration_ms": ballot.duration_s * 1000,
        "messages": prompt.messages,
        "reply": ballot.reply.text if ballot.reply else None,
    }
    return call | {"error": ballot.error} if ballot.error else call
