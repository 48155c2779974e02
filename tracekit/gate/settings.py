"""The parts of a guards file that describe tools and budgets, which the harness reads too."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Effect = Literal["read", "write", "irreversible"]
Kind = Literal[
    "id", "amount", "date", "choice", "path", "url", "address", "shell", "sql", "text", "record"
]
Capability = Literal["read", "edit", "exec", "network", "credential", "external"]


class Section(BaseModel):
    """A part of a guards file. A key that it does not know is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Retry(Section):
    """How a call that raised or timed out is tried again."""

    max_attempts: PositiveInt = 3
    initial_delay_ms: Amount = 500
    multiplier: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 2
    max_delay_ms: Amount = 10_000


class Breaker(Section):
    """Stops calls to a tool that keeps failing."""

    failures: PositiveInt = 3
    """Failed attempts in a row that open the breaker."""
    reset_s: Seconds = 30
    """How long it stays open before one trial call is let through."""


class Sandbox(Section):
    """What a tool may touch. It sees nothing of the machine but this and the system's programs."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False
    env: tuple[str, ...] | dict[str, str] = ()
    """The names of the variables to pass on, or names with their values."""
    memory_mb: PositiveInt | None = None
    cpu_s: PositiveInt | None = None
    timeout_s: Seconds | None = None


class ToolSettings(Section):
    """What a tool does to the world, and how the harness runs it."""

    effect: Effect | None = None
    input_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema for the arguments, in place of the tool's own definition. `{}` takes any."""
    idempotent: bool = False
    """Whether running it twice does no more than running it once. Only then is a write retried."""
    timeout_s: Seconds | None = None
    retry: Retry | None = None
    """The default is 3 attempts for a read or an idempotent tool, and 1 for any other."""
    breaker: Breaker | None = None
    concurrency: PositiveInt | None = None
    sandbox: Sandbox | None = None
    capabilities: tuple[Capability, ...] = ()
    untrusted: bool = False
    """Whether its results can hold text that an outsider wrote."""
    paths: tuple[str, ...] = ()
    """The arguments that name files."""
    kinds: dict[str, Kind] = {}
    """What an argument, or a field such as `result.total`, is, where the attack guesses wrong."""
    refusals: tuple[str, ...] = ()
    """Results that mean that the call failed, such as `Email not found.`. `*` is any text."""

    @property
    def repeatable(self) -> bool:
        return self.effect == "read" or self.idempotent


class Limits(Section):
    """A session's budgets, shared with its sub-sessions."""

    steps: NonNegativeInt | None = None
    """Tool calls proposed, whether or not they ran."""
    tokens: NonNegativeInt | None = None
    cost_usd: Amount | None = None
    timeout_s: Seconds | None = None
    """Time spent running. Waiting for an approval does not count."""
    calls: dict[str, NonNegativeInt] = {}
    """Calls proposed of each tool."""
    repeats: PositiveInt | None = None
    """Calls proposed of one tool with the same arguments."""
    step_timeout_s: Seconds | None = None
    """The time for one attempt of a tool that has no `timeout_s` of its own."""
    guard_timeout_s: Seconds = 10
    """The time for one Python guard, after which the step is denied."""
    concurrency: PositiveInt | None = None
    """Tools running at once."""
    result_chars: PositiveInt = 100_000
    """The length past which a result is cut for the model. The trace keeps it whole."""


class Approvals(Section):
    expires_s: Seconds = 86_400
    """How long after it is asked for an approval can be given and used."""


class Price(Section):
    """US dollars for a million tokens. Cached and cache-written ones default to `input`."""

    input: Amount
    output: Amount
    cached: Amount | None = None
    cache_write: Amount | None = None
