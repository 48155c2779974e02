"""The guards file as pydantic models."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    create_model,
    model_validator,
)

from tracekit.errors import GuardsError
from tracekit.gate.kinds import KINDS, Kind, installed_kind
from tracekit.gate.settings import Approvals, Capability, Limits, Price, Section, ToolSettings
from tracekit.plugins import entry_points
from tracekit.verifiers.function import StepKind
from tracekit.verifiers.options import Cel, OneOrMore

Names = OneOrMore[str]


def _not_a_number(value: Any) -> Any:
    if isinstance(value, int | float):  # pydantic would take 20270101 for seconds since 1970
        raise ValueError("write a date, as in 2027-01-31")
    return value


Moment = Annotated[
    datetime,
    BeforeValidator(_not_a_number),
    AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC)),
]


class Examples(Section):
    """Calls that a rule is tried on when it loads. The attack respells those that it stops.

    Each is the text of the argument that the rule reads, all the arguments, or `{tool, args}`.
    """

    stops: tuple[str | dict[str, Any], ...] = ()
    passes: tuple[str | dict[str, Any], ...] = ()


class Entry(Section):
    """What policy rules and verifiers have in common."""

    name: Annotated[str, Field(min_length=1)] = ""
    """What decisions and reports call it. One is made up if it is left out."""
    let: dict[str, Cel] = {}
    """Names for CEL values, each of which can use those before it."""
    when: Cel | None = None
    """A CEL condition. Where it is false, this does not apply."""
    reason: str | None = None
    """What the agent is told. `{expression}` stands for a value, as in `{args.amount:.2f}`."""
    review_by: Annotated[date, BeforeValidator(_not_a_number)] | None = None
    """The day after which `tracekit drift` reports it as overdue for review."""
    examples: Examples | None = None

    def _only_one(self, keys: list[str]) -> str:
        given = [key for key in keys if getattr(self, _attribute(key)) is not None]
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            raise ValueError(f"give exactly one of {', '.join(keys)}{found}")
        return given[0]


class PolicyRule(Entry):
    """Allows, denies or escalates the calls that meet all of its conditions."""

    allow: Names | None = None
    """Tools, by name or glob pattern."""
    deny: Names | None = None
    escalate: Names | None = None
    roles: Names | None = None
    environments: Names | None = None
    capabilities: OneOrMore[Capability] | None = None
    """An allow rule covers tools with none but these, and any other rule those with one of them."""
    resources: dict[str, OneOrMore[str | int]] = {}
    """Arguments, each with the values or glob patterns that the rule is about."""
    paths: Names | None = None
    """An allow rule needs every path of a call to lie within these, and any other rule just one."""
    expires: Moment | None = None
    """When the rule stops applying. A date alone is the start of that day in UTC."""

    @property
    def outcome(self) -> Any:
        return self._only_one(["allow", "deny", "escalate"])

    @property
    def tools(self) -> tuple[str, ...]:
        return self.allow or self.deny or self.escalate or ()

    @model_validator(mode="after")
    def _has_outcome(self) -> Self:
        self.outcome  # noqa: B018
        return self


class VerifierEntry(Entry):
    """A check that a step makes sense. One more key says which kind."""

    tools: Names | None = None
    """Tools, by name or glob pattern. The default is all."""
    steps: OneOrMore[StepKind] | None = None
    """Whether it looks at calls, results or answers. Each kind has its default."""
    escalate: bool = False
    """Whether a failure goes to a person, in place of being denied."""
    passed: OneOrMore[Cel] | dict[str, Cel] | None = Field(default=None, alias="pass")
    """For `python`: the CEL values that the function takes in place of the step."""
    denies_by: StrictBool | Names | None = None
    """For `python`: the exceptions that it raises to refuse, or `true` if it returns True to."""

    kinds: ClassVar[Mapping[str, Kind]] = KINDS

    @property
    def kind(self) -> str:
        return self._only_one(list(self.kinds))

    @property
    def options(self) -> Any:
        """What stands under the kind's key."""
        return getattr(self, _attribute(self.kind))

    @model_validator(mode="after")
    def _has_kind(self) -> Self:
        if self.kind != "python" and (self.passed, self.denies_by) != (None, None):
            raise ValueError("`pass` and `denies_by` go with `python` only")
        return self


def _attribute(key: str) -> str:
    return "schema_" if key == "schema" else key  # pydantic's models have a `schema` of their own


def _entry_model(kinds: Mapping[str, Kind]) -> type[VerifierEntry]:
    """`VerifierEntry` with a key for each of these kinds."""
    fields: dict[str, Any] = {
        _attribute(key): (kind.options | None, Field(None, alias=key, description=kind.summary))
        for key, kind in kinds.items()
    }
    model = create_model(
        "Verifier", __base__=VerifierEntry, __doc__=VerifierEntry.__doc__, **fields
    )
    model.kinds = kinds
    return model


if TYPE_CHECKING:
    _Verifier = VerifierEntry
else:
    _Verifier = _entry_model(KINDS)


class Config(Section):
    """A tracekit guards file."""

    version: Literal[1, "1"] = 1
    extends: str | None = None
    """A guards file in the same folder. Its rules come before these, and settings here win."""
    mode: Literal["enforce", "shadow"] = "enforce"
    """In shadow mode, decisions are recorded and nothing is stopped."""
    workspace: str | None = None
    """Where the tools' relative paths start. The default is the working directory."""
    tools: dict[str, Annotated[ToolSettings, BeforeValidator(lambda given: given or {})]] = {}
    limits: Limits = Limits()
    approvals: Approvals = Approvals()
    prices: dict[str, Price] = {}
    """Prices by model, in place of the built-in ones."""
    let: dict[str, Cel] = {}
    """Names for CEL values that every rule can use. Each is worked out only where it is needed."""
    policy: tuple[PolicyRule, ...] | None = None
    """Deny beats escalate beats allow, and what no rule allows is denied."""
    verifiers: tuple[_Verifier, ...] = ()


_OWN_KEYS = {field.alias or name for name, field in _Verifier.model_fields.items()}


def model_for(data: Mapping[str, Any]) -> type[Config]:
    """The model of a file's data. Other packages are looked at only if it has an unknown key."""
    entries = data["verifiers"] if isinstance(data.get("verifiers"), list) else []
    if all(entry.keys() <= _OWN_KEYS for entry in entries if isinstance(entry, dict)):
        return Config
    return _with_installed(*entry_points("tracekit.verifiers").items())


@cache
def _with_installed(*installed: tuple[str, Any]) -> type[Config]:
    for name, _ in installed:
        if name in _OWN_KEYS or hasattr(VerifierEntry, name) or name in VerifierEntry.model_fields:
            raise GuardsError(f'A package adds the verifier "{name}", and that name is taken.')
    entry: Any = _entry_model(
        KINDS | {name: installed_kind(name, each) for name, each in installed}
    )
    return create_model("Config", __base__=Config, verifiers=(tuple[entry, ...], ()))
