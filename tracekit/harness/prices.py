"""What a model call cost."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.events.usage import Usage

if TYPE_CHECKING:
    from tracekit.gate.settings import Price


class Charge(NamedTuple):
    """One part of a call's bill, in more detail than `Usage` has room for."""

    units: Any
    """A usage object of genai-prices, which also counts searches and one-hour cache writes."""
    model: str | None = None
    """The model of this part, if it is not that of the call."""
    service_tier: str | None = None


def priced(
    usage: Usage, model: str | None, prices: "Mapping[str, Price]", charges: Sequence[Charge] = ()
) -> Usage:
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
    for parts in (charges, [Charge(counts)]):
        costs = [_list_price(part, part.model or model) for part in parts]
        if costs and None not in costs:
            return usage._replace(cost_usd=sum(filter(None, costs), 0.0))
    return usage


def _list_price(charge: Charge, model: str) -> float | None:
    """None for an unknown model, or for counts that contradict each other."""
    import genai_prices

    provider, _, name = model.rpartition("/")
    context = {"service_tier": charge.service_tier} if charge.service_tier else None
    for provider_id in dict.fromkeys([provider or None, None]):
        with suppress(LookupError, ValueError):
            found = genai_prices.calc_price(
                charge.units, name, provider_id=provider_id, price_context=context
            )
            return float(found.total_price)
    return None
