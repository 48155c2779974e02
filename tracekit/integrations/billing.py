"""What a model's reply is billed for, as the price library reads it."""

from collections.abc import Mapping
from typing import Any

from tracekit.harness.door import Charge
from tracekit.importers.fields import MISSHAPEN, extra_passes


def charges_of(reply: Mapping[str, Any]) -> list[Charge]:
    """The bill of a reply of OpenAI's two APIs or Anthropic's. Empty if it cannot be read."""
    usage = reply.get("usage")
    if not isinstance(usage, dict):
        return []
    try:
        main = Charge(_units(usage), service_tier=reply.get("service_tier"))
        _count_searches(main.units, reply.get("output") or ())
        return [main, *(Charge(_units(each), each.get("model")) for each in extra_passes(usage))]
    except MISSHAPEN:
        return []


def _units(usage: dict[str, Any]) -> Any:
    import genai_prices

    if "prompt_tokens" in usage:
        provider, flavor = "openai", "chat"
    elif "input_tokens_details" in usage:
        provider, flavor = "openai", "responses"
    else:
        provider, flavor = "anthropic", "default"
    found = genai_prices.extract_usage({"usage": usage}, provider_id=provider, api_flavor=flavor)
    return found.usage


def _count_searches(units: Any, items: Any) -> None:
    """The responses API leaves its searches out of the usage. Opening a page is not one."""
    kinds = [
        item.get("type")
        for item in items
        if not isinstance(item.get("action"), dict) or item["action"].get("type") == "search"
    ]
    if count := kinds.count("web_search_call"):
        units.web_searches = count
    if count := kinds.count("file_search_call"):
        units.storage_searches = count
