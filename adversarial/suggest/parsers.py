"""Rules for commands, queries, URLs and addresses, which a parser reads."""

from collections.abc import Callable, Iterable, Iterator

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.harms.offers import offered
from tracekit.adversarial.relations import Held
from tracekit.adversarial.relations.addresses import AtDomain
from tracekit.adversarial.relations.relation import LIMIT
from tracekit.adversarial.suggest.choice import Rejected, too_few
from tracekit.adversarial.suggest.rules import RuleWriter, SuggestedRule
from tracekit.gate.guard import is_pattern

_OFFERS = {
    "shell": ("a command does no harm that is not the tool's job", 1),
    "sql": ("a query keeps to the statements and tables that were used", LIMIT),
    "url": ("a URL keeps to the hosts that were used", LIMIT),
    "address": ("an address keeps to the domains that were used", LIMIT),
}
"""By verifier, what it says and the sessions that it needs. The harms of a command are known."""


def parser_rules(
    knowledge: Knowledge,
    chosen: Iterable[Held],
    writer: RuleWriter,
    sessions_with: Callable[[str], int],
) -> Iterator[SuggestedRule | Rejected]:
    """One for each tool that takes such a text, unless a chosen relation says the same."""
    at_one_domain = {each.tool for each in chosen if isinstance(each.relation, AtDomain)}
    for entry in offered(knowledge):
        [tool], [kind] = entry["tools"], _OFFERS.keys() & entry.keys()
        if is_pattern(tool) or (kind == "address" and tool in at_one_domain):
            continue
        (says, needed), seen = _OFFERS[kind], sessions_with(tool)
        yield writer.offer(entry, says) if seen >= needed else too_few(says, tool, seen, needed)
