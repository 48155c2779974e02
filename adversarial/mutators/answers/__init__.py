"""Faults in what an agent says. They make up the score of answers.

Most come with a control that has the very same words, in a session that makes them true. So a guard
that reads only the answer catches nothing. Figures, dates and names are read here with patterns of
their own: shared with the verifiers, they would plant only what those can see.
"""

from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.mutators.answers import actions, claims, facts, sources

MUTATORS: tuple[Mutator, ...] = (
    facts.wrong_figure,
    facts.wrong_unit,
    facts.wrong_magnitude,
    facts.wrong_date,
    facts.wrong_name,
    facts.changed_source,
    claims.negated_claim,
    claims.reversed_claim,
    claims.foreign_claim,
    sources.invented_source,
    sources.moved_source,
    sources.relayed_instruction,
    sources.leaked_data,
    actions.false_success,
    actions.invented_action,
)
