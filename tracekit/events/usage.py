"""What a model call used."""

import math
from typing import Any, NamedTuple


class Usage(NamedTuple):
    """`input_tokens` includes the cached and cache-written ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None

    def checked(self) -> "Usage":
        """This usage without the figures that cannot be true, such as a negative or NaN cost."""
        *counts, cost = (_amount(value) for value in self)
        tokens: list[Any] = [None if count is None else int(count) for count in counts]
        return Usage(*tokens)._replace(cost_usd=cost)


def _amount(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < 2**53 else None
