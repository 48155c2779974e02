"""What a replay expects to ask of its judges, and what it did ask."""

from dataclasses import dataclass

from tracekit.text import counted


@dataclass
class JudgeUse:
    """A call is one vote. A cost is None where a model's price is unknown."""

    cap: int
    steps: int = 0
    sampled: int = 0
    """The steps that fit under the cap."""
    calls_needed: int = 0
    """For all of the steps. Past the cap it is extrapolated."""
    calls_planned: int = 0
    """The most that the sample takes, whether cached or not."""
    calls_uncached: int = 0
    estimated_input_tokens: int = 0
    estimated_cost_usd: float | None = 0.0
    calls_made: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    errors: int = 0
    """Questions that got no verdict."""
    first_error: str | None = None

    def estimate(self) -> str:
        tokens = f"about {self.estimated_input_tokens:,} input tokens"
        return (
            f"Judge: up to {counted(self.calls_planned, 'call')},"
            f" {self.calls_uncached:,} of them not cached"
            f" ({tokens}{_dollars(self.estimated_cost_usd)}). {self.shortfall()}"
        ).strip()

    def shortfall(self) -> str:
        if self.sampled == self.steps:
            return ""
        return (
            f"All {counted(self.steps, 'step')} would take about {self.calls_needed:,} calls and"
            f" the cap is {self.cap:,}, so only an even sample of {self.sampled:,} is judged."
        )

    def account(self) -> str:
        tokens = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        made = f"Judge: {counted(self.calls_made, 'call')} made, {tokens}{_dollars(self.cost_usd)}."
        errors = f"{counted(self.errors, 'error')}, such as: {self.first_error}"
        return " ".join(filter(None, [made, self.shortfall(), errors if self.errors else ""]))


def _dollars(cost_usd: float | None) -> str:
    return ", at an unknown price" if cost_usd is None else f", ${cost_usd:,.2f}"
