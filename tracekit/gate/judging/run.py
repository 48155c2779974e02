"""Runs work that asks judges: first a rehearsal that counts, then the sample that fits."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from tracekit.errors import TracekitError
from tracekit.events.step import Step
from tracekit.events.usage import Usage
from tracekit.events.verdict import Verdict
from tracekit.gate.core import Gate
from tracekit.gate.judging.sampling import even_order
from tracekit.gate.judging.use import JudgeUse
from tracekit.verifiers.judge import Judge
from tracekit.verifiers.judge.cache import Cache, cache_key

T = TypeVar("T")

_CHARS_PER_TOKEN = 3.5
_TOKENS_PER_REPLY = 100
_REHEARSED_AT_LEAST = 30
_SILENCES_BEFORE_GIVING_UP = 20


class _Question(NamedTuple):
    model: str
    votes: int
    tokens: int


def judges_of(gate: Gate) -> dict[str, Judge]:
    return {guard.name: guard.check for guard in gate.guards if isinstance(guard.check, Judge)}


class Judging:
    """One replay's use of a gate's judges. It never makes more than `cap` calls.

    Cached calls count toward the cap too, so that a second run judges the same sample.
    `announce` is told the estimate before any model is asked.
    """

    def __init__(
        self,
        gate: Gate,
        cache: Cache | None = None,
        *,
        cap: int = 1000,
        concurrency: int = 4,
        price: Callable[[Usage, str], float | None] = lambda usage, model: None,
        announce: Callable[[str], None] = lambda estimate: None,
    ) -> None:
        self.judges = judges_of(gate)
        asks = {name: partial(self._ask, judge) for name, judge in self.judges.items()}
        self.gate = gate.replacing(asks) if asks else gate
        """The gate whose judges are cached and capped."""
        self.use = JudgeUse(cap)
        self._cache, self._concurrency = cache, concurrency
        self._price, self._announce = price, announce
        self._verdicts: dict[str, Verdict] = {}
        self._asking: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._unanswered = 0

    def run(
        self,
        steps: Sequence[Step],
        work: Callable[[Step, Gate], T],
        rehearse: Callable[[Step, Gate], object] | None = None,
    ) -> dict[int, T]:
        """The results of `work`, by position, for as large an even sample of steps as fits.

        The rehearsal's judges pass everything. Give `rehearse` if a failure makes `work` ask more.
        """
        if not self.judges:
            return {index: work(step, self.gate) for index, step in enumerate(steps)}
        sample = self._plan(steps, rehearse or work)
        self._announce(self.use.estimate())
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            results = pool.map(lambda index: work(steps[index], self.gate), sample)
            found = dict(zip(sample, results, strict=True))
            return {index: found[index] for index in sorted(found)}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # an interrupt must stop the spending

    def as_json(self) -> dict[str, Any] | None:
        return asdict(self.use) if self.judges else None

    def _plan(self, steps: Sequence[Step], rehearse: Callable[[Step, Gate], object]) -> list[int]:
        questions: dict[str, _Question] = {}
        stand_ins = {name: partial(_note, judge, questions) for name, judge in self.judges.items()}
        gate = self.gate.replacing(stand_ins)
        use, sample, calls, rehearsed = self.use, [], 0, 0
        for index in even_order(steps):
            if calls > use.cap and rehearsed >= _REHEARSED_AT_LEAST:
                break
            known = len(questions)
            rehearse(steps[index], gate)
            rehearsed += 1
            new = list(islice(reversed(questions.items()), len(questions) - known))
            calls += sum(question.votes for _, question in new)
            # To go on with cheaper steps would favour those that the rules stop.
            if calls <= use.cap:
                sample.append(index)
                for key, question in new:
                    self._expect(key, question)
        use.steps, use.sampled = len(steps), len(sample)
        use.calls_needed = round(calls * len(steps) / max(rehearsed, 1))
        return sample

    def _expect(self, key: str, question: _Question) -> None:
        use, (model, votes, tokens) = self.use, question
        use.calls_planned += votes
        if self._kept(key) is None:
            use.calls_uncached += votes
            use.estimated_input_tokens += votes * tokens
            cost = self._price(Usage(tokens, _TOKENS_PER_REPLY), model)
            use.estimated_cost_usd = _plus(use.estimated_cost_usd, cost and cost * votes)

    def _kept(self, key: str) -> Verdict | None:
        return None if self._cache is None else self._cache.get(key)

    def _ask(self, judge: Judge, step: Step) -> Verdict:
        try:
            key = cache_key(judge.settings, judge.prompt(step), step.session_id)
        except TracekitError:
            return self._counted(judge(step))  # which is an error, and asks no model
        with self._lock:
            asking = self._asking[key]
        with asking:
            if key not in self._verdicts:
                kept = self._kept(key)
                self._verdicts[key] = self._fresh(judge, step, key) if kept is None else kept
            return self._verdicts[key]

    def _fresh(self, judge: Judge, step: Step, key: str) -> Verdict:
        if obstacle := self._reserve(judge.settings.votes):
            return self._counted(Verdict.error(f"The judge was not asked: {obstacle}."))
        verdict = self._counted(judge(step))
        if self._cache is None or verdict.status == "error":
            return verdict._replace(model_calls=())
        return self._cache.put(key, step.session_id, verdict)

    def _reserve(self, votes: int) -> str | None:
        """Count calls that are about to be made, or say why they must not be."""
        with self._lock:
            if self._unanswered >= _SILENCES_BEFORE_GIVING_UP:
                return f"{self._unanswered} calls in a row got no reply"
            if self.use.calls_made + votes > self.use.cap:
                return "the cap is reached"
            self.use.calls_made += votes
            return None

    def _counted(self, verdict: Verdict) -> Verdict:
        with self._lock:
            use = self.use
            for call in verdict.model_calls:
                usage = call["usage"]
                use.input_tokens += usage.input_tokens or 0
                use.output_tokens += usage.output_tokens or 0
                self._unanswered = self._unanswered + 1 if call["reply"] is None else 0
                if call["reply"] is not None:
                    use.cost_usd = _plus(use.cost_usd, self._price(usage, call["model"]))
            if verdict.status == "error":
                use.errors += 1
                use.first_error = use.first_error or verdict.reason
        return verdict


def _note(judge: Judge, questions: dict[str, _Question], step: Step) -> Verdict:
    settings, prompt = judge.settings, judge.prompt(step)
    tokens = round((len(prompt.instructions) + len(prompt.evidence)) / _CHARS_PER_TOKEN)
    key = cache_key(settings, prompt, step.session_id)
    questions[key] = _Question(settings.model, settings.votes, tokens)
    return Verdict.passed()


def _plus(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else total + cost
