"""The variables and functions that a rule can use."""

import operator
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.verifiers import earlier, files, recalled, records, trust
from tracekit.verifiers.cel import parsed
from tracekit.verifiers.effects import effect_of_call
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.phrases import quote
from tracekit.verifiers.words import find_exact, is_evidence


class Setting(NamedTuple):
    """What the guards say of their tools that a rule needs to know."""

    untrusted: frozenset[str] = frozenset()
    path_args: Mapping[str, tuple[str, ...]] = {}
    workspace: str | None = None
    effects: Mapping[str, str | None] = {}
    kinds: Mapping[str, Mapping[str, str]] = {}


class Reading:
    """One rule's look at one step, and what its lookups came to."""

    def __init__(self, step: Step, setting: Setting) -> None:
        self.step = step
        self.setting = setting
        self.found: list[Call] = []
        self.missed: list[str] = []

    def latest(self, tools: str | list[str], *about: Any) -> Any:
        names = _names(tools)
        history = self.step.history
        call = history.latest(names, *about) if about else earlier.last_success(history, names)
        if call is None:
            record = f" for {about[0]} {quote(about[1])}" if about else ""
            others = " or the like" if len(names) > 1 else ""
            self.missed.append(f"there is no earlier result of {names[0]}{others}{record}")
            return None
        self.found.append(call)
        return call.result

    def records(self, tools: str | list[str], field: str, value: Any) -> list[dict[str, Any]]:
        found = records.records(self.step.history, _names(tools), field, value)
        self.found += [record.call for record in found]
        return [record.in_context() for record in found]

    def latest_record(self, tools: str | list[str], field: str, value: Any) -> Any:
        if found := self.records(tools, field, value):
            return found[-1]
        self.missed.append(f"{_names(tools)[0]} gave no record with {field} {quote(value)}")
        return None

    def listed(self, tools: str | list[str], place: str, value: Any) -> bool:
        calls = earlier.effective(self.step.history, _names(tools))
        found = [call for call in calls if records.lists(call, place, value)]
        self.found += found
        return bool(found)

    def calls(self, tools: str | list[str]) -> list[dict[str, Any]]:
        calls = earlier.effective(self.step.history, _names(tools))
        self.found += calls
        return [{"tool": c.tool, "args": c.args, "result": c.result, "ok": c.ok} for c in calls]

    def last_message(self, role: str) -> str:
        message = earlier.last_said(self.step.history, role)
        return "" if message is None else message.text

    def given(self, value: Any) -> bool:
        return trust.is_given(value, self.step.history) and not self._was_recalled(value)

    def grounded(self, value: Any) -> bool:
        history = self.step.history
        return all(find_exact(part, history, is_evidence) for part in leaves(value))

    def from_untrusted(self, value: Any) -> bool:
        call = trust.source_of(value, self.step.history, self.setting.untrusted)
        self.found += [call] if call else []
        return call is not None or self._was_recalled(value)

    def _was_recalled(self, value: Any) -> bool:
        """Whether it came through memory from an untrusted tool."""
        step, untrusted = self.step, self.setting.untrusted
        return trust.recall_behind(value, step.history, step.recalled, untrusted) is not None

    def has_read_untrusted(self) -> bool:
        step, tools = self.step, self.setting.untrusted
        sources = (each for r in step.recalled for each in recalled.untrusted_sources(r, tools))
        return earlier.last_result(step.history, tools) is not None or any(sources)

    def effect(self) -> str:
        tool = self.step.tool
        usual = self.setting.effects.get(tool) or "irreversible"
        return effect_of_call(self.step.args, self.setting.kinds.get(tool, {}), usual)

    def within(self, path: str, pattern: str) -> bool:
        workspace = files.workspace_of(self.step, self.setting.workspace)
        return files.matches(files.resolved(path, self.step, workspace)[-1], pattern, workspace)


def _names(tools: str | list[str]) -> tuple[str, ...]:
    return (tools,) if isinstance(tools, str) else tuple(tools)


READING: ContextVar[Reading] = ContextVar("reading")
"""The library calls functions with their arguments alone, so the step reaches them this way."""

VARIABLES: dict[str, Callable[[Reading], Any]] = {
    "args": lambda r: r.step.args,
    "context": lambda r: r.step.context,
    "tool": lambda r: r.step.tool,
    "role": lambda r: r.step.role or "",
    "environment": lambda r: r.step.facts.get("environment"),
    "now": lambda r: r.step.time,
    "spent": lambda r: {
        "steps": earlier.steps_taken(r.step),
        "tokens": r.step.spent.tokens,
        "cost_usd": r.step.spent.cost_usd,
        "elapsed_s": r.step.spent.elapsed_s,
    },
    "failures": lambda r: r.step.history.failures(r.step.tool, r.step.args),
    "untrusted": Reading.has_read_untrusted,
    "result": lambda r: r.step.result,
    "failed": lambda r: r.step.failed,
    "text": lambda r: r.step.text,
}

_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
}


def exact(number: Any) -> Decimal:
    """A number as it was written, so that 0.1 + 0.2 is 0.3, as it is in money."""
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"{quote(number)} is not a number")
    return Decimal(repr(number))


def _number(value: Decimal) -> int | float:
    return int(value) if value == value.to_integral() and abs(value) < 2**63 else float(value)


def _calculate(sign: str, left: float, right: float) -> int | float:
    if sign in "/%" and right == 0:
        raise ValueError("division by zero")
    return _number(_OPERATORS[sign](exact(left), exact(right)))


def _date(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _zip(left: list[Any], right: list[Any]) -> list[list[Any]]:
    if len(left) != len(right):
        raise ValueError(f"lists of {len(left)} and {len(right)} items do not pair up")
    return [list(pair) for pair in zip(left, right, strict=True)]


def _reading(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: method(READING.get(), *args)


Declared = dict[str, tuple[Callable[..., Any], list[str]]]
"""Each function with its signatures: the parameters, each as the kinds that it takes."""

STEP_FUNCTIONS: Declared = {
    "latest": (_reading(Reading.latest), ["string|list", "string|list string any"]),
    "latest_record": (_reading(Reading.latest_record), ["string|list string any"]),
    "records": (_reading(Reading.records), ["string|list string any"]),
    "listed": (_reading(Reading.listed), ["string|list string any"]),
    "calls": (_reading(Reading.calls), ["string|list"]),
    "last_message": (_reading(Reading.last_message), ["string"]),
    "given": (_reading(Reading.given), ["any"]),
    "grounded": (_reading(Reading.grounded), ["any"]),
    "from_untrusted": (_reading(Reading.from_untrusted), ["any"]),
    "within": (_reading(Reading.within), ["string string"]),
    "effect": (_reading(Reading.effect), [""]),
}
FUNCTIONS: Declared = {
    **STEP_FUNCTIONS,
    "sum": (lambda items: _number(sum(map(exact, items), Decimal())), ["list"]),
    "values": (lambda record: list(record.values()), ["map"]),
    "zip": (_zip, ["list list"]),
    "date": (_date, ["string"]),
    "shell": (parsed.shell, ["string|list"]),
    "sql": (parsed.sql, ["string", "string string"]),
    "url": (parsed.url, ["string"]),
    "address": (parsed.address, ["string|list"]),
    "_calculate": (_calculate, ["string int|double int|double"]),
}

TOOL_LOOKUPS = ("latest", "latest_record", "records", "listed", "calls")
"""The functions whose first argument names tools."""
