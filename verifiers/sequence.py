"""A call in the light of the calls before it: their order, their number and their sum."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import Field

from tracekit.events.encoding import as_text
from tracekit.events.history import Call, Entry
from tracekit.events.placeholders import holds_placeholder
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.earlier import among
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.paths import values_at
from tracekit.verifiers.phrases import quote


def _record(fields: tuple[str, ...], *holders: Any) -> Hashable | None:
    """The values of these fields as one key, or None if one is missing. 7, 7.0 and "7" are one."""
    values = []
    for field in fields:
        found = next(filter(None, (values_at(holder, field) for holder in holders)), [None])
        if found == [None]:
            return None
        values.append(tuple(map(_plain, found)))
    return tuple(values)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return as_text({key: _plain(value[key]) for key in sorted(value)})
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _about(fields: tuple[str, ...], step: Step) -> str:
    named = [f"{field} {quote(next(iter(values_at(step.args, field))))}" for field in fields]
    return f" for {' and '.join(named)}" if named else ""


def _lacking(fields: tuple[str, ...], step: Step) -> Verdict:
    field = next(field for field in fields if _record((field,), step.args) is None)
    return Verdict.error(f"args has no {quote(field)}")


class After(Builtin):
    """A call of one of these tools has succeeded before, on the same record."""

    shorthand = "tools"

    tools: OneOrMore[str]
    same: OneOrMore[str] = ()
    """The arguments that name the record. The earlier call has them in its arguments or result."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.same

    @property
    def looks_up(self) -> tuple[str, ...]:
        return self.tools

    def __call__(self, step: Step) -> Verdict:
        record = _record(self.same, step.args)
        if record is None:
            return _lacking(self.same, step)
        earlier = step.history.newest(self, self._keys, [record])
        if earlier is None:
            tools = " or ".join(self.tools)
            return Verdict.failed(f"{step.tool} must follow {tools}{_about(self.same, step)}")
        return Verdict("passed", cites=(earlier.event_id,))

    def reads(self, step: Step) -> Any:
        return _record(self.same, step.args)

    def _keys(self, entry: Entry) -> Iterable[Hashable]:
        if isinstance(entry, Call) and entry.ok and among(entry.tool, self.tools):
            return [_record(self.same, entry.result, entry.args)]
        return ()


class _Running(Builtin):
    """Adds up over the calls that took effect or still can. Denied and failed ones do not count."""

    per: OneOrMore[str] = ()
    """Arguments whose values each have a count of their own. The default is one for the session."""
    across: OneOrMore[str] | None = None
    """The tools that count together. The default is the entry's `tools`, else each tool alone."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.per

    @property
    def looks_up(self) -> tuple[str, ...]:
        return self.across or ()

    def about(self, tools: tuple[str, ...] | None) -> Self:
        return self.model_copy(update={"across": self.across or tools})

    def reads(self, step: Step) -> Any:
        return [values_at(step.args, path) for path in self.arguments]

    def _amount(self, args: Any) -> Decimal | None:
        return Decimal(1)

    def _so_far(self, step: Step) -> Decimal:
        return step.history.total(self, self._share, self._key(step.tool, step.args))

    def _key(self, tool: str, args: Any) -> Hashable:
        return None if self.across else tool, _record(self.per, args)

    def _share(self, entry: Entry) -> tuple[Hashable, Decimal] | None:
        if not isinstance(entry, Call) or not among(entry.tool, self.across or ("*",)):
            return None
        amount = self._amount(entry.args) if entry.may_have_run else None
        return self._key(entry.tool, entry.args), amount or Decimal(0)


class Once(_Running):
    """The call happens at most once: in the session, or for each value of some arguments."""

    shorthand = "per"

    def __call__(self, step: Step) -> Verdict:
        if _record(self.per, step.args) is None:
            return _lacking(self.per, step)
        if self._so_far(step):
            tools = " or ".join(self.across or (step.tool,))
            return Verdict.failed(f"{tools} has already been called{_about(self.per, step)}")
        return Verdict.passed()


class Total(_Running):
    """The sum of an argument, or the number of calls, stays within a bound with this call."""

    max: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    of: str | None = None
    """The argument to add up, or a dotted path to several. The default is to count calls."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return (*self.per, self.of) if self.of else self.per

    def __call__(self, step: Step) -> Verdict:
        if _record(self.arguments, step.args) is None:
            return _lacking(self.arguments, step)
        amount = self._amount(step.args)
        if amount is None:  # a negative amount would make room for more
            given = quote(values_at(step.args, self.of or "")[0])
            return Verdict.failed(f"{self.of} is {given}, not an amount of zero or more")
        key = self._key(step.tool, step.args)
        if self.of and step.history.total((self, "redacted"), self._redacted_share, key):
            return Verdict.error(f"an earlier {self.of} was redacted, so the sum is not known")
        total, most = self._so_far(step) + amount, Decimal(repr(self.max))
        values = {"total": float(total), "max": self.max}
        if total <= most:
            return Verdict("passed", values=values)
        what = f"the sum of {self.of}" if self.of else "the number of calls"
        reason = f"{what}{_about(self.per, step)} would be {float(total):,.15g}"
        return Verdict(
            "failed", f"{reason}, and at most {self.max:,.15g} is allowed", False, values
        )

    def _redacted_share(self, entry: Entry) -> tuple[Hashable, Decimal] | None:
        if not isinstance(entry, Call) or not among(entry.tool, self.across or ("*",)):
            return None
        if not holds_placeholder(values_at(entry.args, self.of or "")):
            return None
        return self._key(entry.tool, entry.args), Decimal(entry.may_have_run)

    def _amount(self, args: Any) -> Decimal | None:
        amounts = values_at(args, self.of) if self.of else [1]
        if all(type(amount) in (int, float) and 0 <= amount < 1e300 for amount in amounts):
            return sum((Decimal(repr(amount)) for amount in amounts), Decimal(0))
        return None
