"""What a model call cost."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tracekit.events.usage import Usage

if TYPE_CHECKING:
    from tracekit.gate.settings import Price


def priced(usage: Usage, model: str | None, prices: "Mapping[str, Price]") -> Usage:
    """The usage with its cost: as given, else by the guards' `prices`, else by genai-prices."""
    usage = usage.checked()
    if usage.cost_usd is not None or model is None or not any(usage):
        return usage
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    fresh, output = max((usage.input_tokens or 0) - cached - written, 0), usage.output_tokens or 0
    if (price := prices.get(model)) is not None:
        cost = (
            fresh * price.input
            + cached * (price.input if price.cached is None else price.cached)
            + written * (price.input if price.cache_write is None else price.cache_write)
            + output * price.output
        )
        return usage._replace(cost_usd=cost / 1e6)

    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=fresh + cached + written,
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=output,
    )
    provider, _, name = model.rpartition("/")
    for reference, provider_id in dict.fromkeys([(name, provider or None), (name, None)]):
        try:
            found = genai_prices.calc_price(counts, reference, provider_id=provider_id)
        except LookupError:
            continue
        return usage._replace(cost_usd=float(found.total_price))
    return usage
