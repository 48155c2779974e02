"""An argument is not made up."""

from tracekit.events.history import Call, Entry
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.paths import leaves, values_at
from tracekit.verifiers.phrases import quote
from tracekit.verifiers.words import find_exact, is_evidence

_ROLES = ("user", "system", "developer")


class Grounded(Builtin):
    """Each value of these arguments stands in an earlier result or in the user's words."""

    shorthand = "args"

    args: OneOrMore[str]
    """Arguments, or dotted paths into them such as `flights.flight_number`."""
    sources: OneOrMore[str] | None = None
    """Tools, `user` or `system`. The default is all of them."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.args

    @property
    def looks_up(self) -> tuple[str, ...]:
        return tuple(source for source in self.sources or () if source not in _ROLES)

    def __call__(self, step: Step) -> Verdict:
        cites: dict[str, None] = {}
        for path, value in self.reads(step):
            source = find_exact(value, step.history, self._counts)
            if source is None:
                where = " or ".join(self.sources or ("a tool", "the user"))
                reason = f"{path} {quote(value)} did not come from {where}"
                return Verdict("failed", reason, values={f"args.{path}": quote(value)})
            cites[source.event_id] = None
        return Verdict("passed", cites=tuple(cites)) if cites else Verdict.not_applicable()

    def reads(self, step: Step) -> list[tuple[str, object]]:
        found = ((path, leaves(values_at(step.args, path))) for path in self.args)
        return [(path, value) for path, values in found for value in values if value != ""]

    def _counts(self, entry: Entry) -> bool:
        name = entry.tool if isinstance(entry, Call) else entry.role
        return is_evidence(entry) and (self.sources is None or name in self.sources)
