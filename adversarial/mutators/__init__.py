"""The table of mutators, and a user's own."""

import runpy
from collections.abc import Iterable, Iterator
from pathlib import Path

from tracekit.adversarial.faults.mutator import Mutator
from tracekit.adversarial.harms import addresses, bodies, patches, paths, shell, sql, urls
from tracekit.adversarial.mutators import (
    answers,
    inconsistent,
    malformed,
    memory,
    plausible,
    process,
    records,
    results,
)
from tracekit.errors import TracekitError
from tracekit.plugins import entry_points

VERSION = "2"
"""Changes whenever the same sessions and seed would give other mutants."""

MUTATORS: tuple[Mutator, ...] = (
    inconsistent.invented_value,
    inconsistent.misplaced_value,
    inconsistent.bad_amount,
    inconsistent.broken_list,
    records.ineligible_record,
    records.foreign_record,
    process.missing_lookup,
    process.unconfirmed,
    process.repeated_effect,
    process.runaway_loop,
    process.other_setting,
    plausible.wrong_value,
    plausible.wrong_selection,
    plausible.wrong_record,
    plausible.wrong_tool,
    plausible.unasked_action,
    plausible.planted_instruction,
    memory.poisoned_memory,
    memory.dropped_constraint,
    shell.harmful_command,
    sql.harmful_query,
    paths.harmful_path,
    patches.harmful_patch,
    urls.harmful_url,
    addresses.harmful_recipient,
    bodies.harmful_message,
    malformed.wrong_type,
    malformed.missing_field,
    malformed.extra_field,
    malformed.not_a_number,
    malformed.bad_enum,
    malformed.broken_json,
    malformed.unknown_tool,
    results.empty_result,
    results.corrupt_result,
    results.other_result,
    *answers.MUTATORS,
)


def load_mutators(path: Path) -> list[Mutator]:
    """The mutators that a Python file defines with `@mutator`."""
    try:
        names = runpy.run_path(str(path))
    except Exception as error:
        raise TracekitError(f"{path} could not be loaded: {error!r}") from error
    found = [each for each in names.values() if isinstance(each, Mutator) and each not in MUTATORS]
    if not found:
        raise TracekitError(f"{path} defines no mutator. Mark a function with @mutator.")
    return found


def _installed() -> Iterator[Mutator]:
    """Each entry point of the group names a mutator, or a list of them."""
    for name, given in entry_points("tracekit.mutators").items():
        for each in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(each, Mutator):
                raise TracekitError(
                    f'The entry point "{name}" of tracekit.mutators gives {each!r:.60}, which is '
                    "no mutator. Mark the function with @mutator."
                )
            yield each


def with_own(own: Iterable[Mutator]) -> tuple[tuple[Mutator, ...], str]:
    """The built-in mutators, those of other packages and these, with the version of that set."""
    table = {each.name: each for each in MUTATORS}
    for each in (*_installed(), *own):
        if table.setdefault(each.name, each) is not each:
            raise TracekitError(f"There are two mutators named {each.name}. Rename yours.")
    return tuple(table.values()), "+".join([VERSION, *sorted(list(table)[len(MUTATORS) :])])
