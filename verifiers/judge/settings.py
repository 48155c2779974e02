"""The `judge` key of a verifier in a guards file."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Words = Annotated[str, Field(pattern=r"\S")]


class JudgeSettings(BaseModel):
    """What a judge is asked, and which model it is."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    criterion: Words
    """What must be true of a step for it to pass."""
    model: Words
    policy: str | None = None
    """A text file with the rules that the agent works under."""
    provider: Literal["openai", "anthropic"] = "openai"
    """The client library. `openai` serves any compatible server."""
    base_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    api_key_env: str | None = None
    """The variable that holds the key. Without it, a `base_url` is sent no key."""
    votes: Annotated[int, Field(ge=1, le=15)] = 1
    timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 60
    """The time for the whole verdict, retries included."""
    retries: NonNegativeInt = 2
    """Further attempts after a rate limit, a server error or a lost connection."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_session_chars: Annotated[int, Field(ge=1000)] = 60_000
    """The room for the session and the step. The criterion and the policy come on top."""
    max_output_tokens: PositiveInt = 4096
    """A reasoning model's thinking counts toward it."""
