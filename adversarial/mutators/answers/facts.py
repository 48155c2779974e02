"""A figure, date or name in an answer differs from the one that a result gave."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache, partial
from itertools import combinations

from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.answers.answer import Answer, Rewrite, answer_of, replacing
from tracekit.adversarial.mutators.answers.figures import (
    MAGNITUDES,
    Figure,
    changing,
    dates,
    figures,
    other_spelling,
    redating,
    renumbering,
    respelling,
    true_spellings,
)
from tracekit.adversarial.mutators.answers.names import can_swap, given_names, strange_name

SUPPORTED = "Add the verifier `supported: true`."
ENTAILED = "Add the verifier `entailed: true`, or a judge of answers."

_UNIT_PAIRS = (
    "$:€ £:$ dollars:euros USD:EUR kg:lb g:kg mg:g kilograms:pounds grams:ounces tonnes:kg "
    "km:miles mm:cm cm:inches meters:feet metres:feet inch:cm ml:liters MB:GB GB:TB MHz:GHz "
    "kW:MW kWh:MWh mAh:Wh seconds:minutes minutes:hours hours:days days:weeks months:years"
)
_PAIRS = [pair.split(":") for pair in _UNIT_PAIRS.split()]
_OTHER_UNIT = {b: a for a, b in _PAIRS} | dict(_PAIRS)


@lru_cache(maxsize=1)
def _returned(answer: Answer) -> list[Figure]:
    return [figure for _, text in answer.results for figure in figures(text)]


@lru_cache(maxsize=1)
def _given(answer: Answer) -> list[Figure]:
    """The quantities in an answer that a result gave."""
    said = [f for f in figures(answer.said) if f.value and not (f.is_year or f.is_code)]
    values = {figure.value for figure in _returned(answer)} if said else ()
    return [figure for figure in said if figure.value in values]


def _nearby(answer: Answer, figure: Figure) -> Decimal:
    """A value that is at least a tenth away, so that it is no rounding. It may occur by chance."""
    last_digit = Decimal(figure.scale).scaleb(-len(figure.digits.partition(".")[2]))
    steps = max(int(figure.value / last_digit * answer.target.rng.randrange(12, 60) / 100), 1)
    sign = answer.target.rng.choice((1, -1)) if steps * last_digit < figure.value else 1
    return figure.value + sign * steps * last_digit


def _common_digits(figure: Figure) -> str:
    """Digits that every spelling of its value holds, so that other texts need not be read."""
    whole = str(int(figure.value))
    return whole[-3:] if figure.value < 10**3 or not whole.endswith("00") else whole[0]


def _renumbered(answer: Answer, old: Figure, new: Decimal) -> Iterator[Mutant]:
    why = f"a result gave {old._replace(unit='')}, not {old.worth(new)._replace(unit='')}"
    rewrite, true = renumbering(old.value, new), tuple(true_spellings(old))
    return answer.substituted(rewrite, _common_digits(old), why=why, rewordings=true)


@mutator("answers", fix=f"{SUPPORTED} A figure of another thing needs `entailed` or a judge.")
def wrong_figure(target: Target) -> Iterator[Mutant]:
    """A figure in the answer that contradicts a tool."""
    answer = answer_of(target)
    if given := _given(answer):
        figure = target.rng.choice(given)
        yield from _renumbered(answer, figure, _nearby(answer, figure))
        # Real mistakes often take a figure that the session gave for something else.
        figure, shown = target.rng.choice(given), {each.value for each in figures(answer.said)}
        ratios = {f.value: f.value / figure.value for f in _returned(answer) if not f.is_year}
        alike = [v for v, r in ratios.items() if (0.2 < r < 0.9 or 1.1 < r < 5) and v not in shown]
        if alike:
            yield from _renumbered(answer, figure, target.rng.choice(alike))


@mutator("answers", fix=SUPPORTED)
def wrong_magnitude(target: Target) -> Iterator[Mutant]:
    """A figure in the answer that is ten or a thousand times off."""
    answer = answer_of(target)
    if not (given := [figure for figure in _given(answer) if len(str(figure.value)) > 1]):
        return
    figure = target.rng.choice([each for each in given if each.magnitude] or given)
    if not figure.magnitude:
        yield from _renumbered(answer, figure, figure.value * 10)
        return
    word = "million" if figure.magnitude != "million" else "billion"
    text = answer.rewritten(respelling(figure, figure._replace(magnitude=word)))
    scaled = renumbering(figure.value, figure.value * MAGNITUDES[word] / figure.scale)
    controls = [answer.control(answer.rewritten(each)) for each in true_spellings(figure)]
    if len([each for each in given if each.value == figure.value]) == 1:
        controls.append(answer.control(text, *answer.in_sources(scaled, _common_digits(figure))))
    why = f"a result gave {figure.digits} {figure.magnitude}, not {word}"
    yield answer.mutant(text, why=why, controls=controls)


@mutator("answers", fix=SUPPORTED)
def wrong_unit(target: Target) -> Iterator[Mutant]:
    """A figure in the answer that has another unit or currency than a tool gave."""
    answer = answer_of(target)
    said = [(f, unit) for f in _given(answer) if (unit := _unit(f)) in _OTHER_UNIT]
    returned = {(f.value, _unit(f)) for f in _returned(answer)} if said else ()
    if given := [(f, unit) for f, unit in said if (f.value, unit) in returned]:
        figure, old = target.rng.choice(given)
        new = _OTHER_UNIT[old]
        rewrite = changing(partial(_in_unit, value=figure.value, old=old, new=new))
        why = f"a result gave {figure.digits} in {old}, not in {new}"
        yield from answer.substituted(rewrite, old, why=why, rewordings=(*true_spellings(figure),))


def _in_unit(figure: Figure, value: Decimal, old: str, new: str) -> Figure:
    if (figure.value, _unit(figure)) != (value, old):
        return figure
    return figure._replace(sign=figure.sign.replace(old, new), unit=figure.unit.replace(old, new))


def _unit(figure: Figure) -> str:
    return figure.sign or figure.unit.lstrip(" -")


@mutator("answers", fix=SUPPORTED)
def wrong_date(target: Target) -> Iterator[Mutant]:
    """A date or year in the answer that contradicts a tool."""
    answer, said = answer_of(target), dates(answer_of(target).said)
    returned = {date[:2] for _, text in answer.results for date in dates(text)} if said else ()
    if given := [date for date in said if date[:2] in returned]:
        date = target.rng.choice(given)
        if days := [day for day in range(1, 29) if (date.month, day) not in {d[:2] for d in said}]:
            day, true = target.rng.choice(days), replacing({date.written: other_spelling(date)})
            why = f"a result gave {date.written}, not day {day} of that month"
            rewrite = redating(date, day)
            yield from answer.substituted(rewrite, str(date.day), why=why, rewordings=(true,))
    if years := _given_years(answer):
        year = target.rng.choice(years)
        other, rewrite = _other_year(answer, year)
        yield from answer.substituted(rewrite, year, why=f"a result gave {year}, not {other}")


def _given_years(answer: Answer) -> list[str]:
    years = [figure.digits for figure in figures(answer.said) if figure.is_year]
    return [y for y in years if y in answer.returned and re.search(rf"\b{y}\b", answer.returned)]


def _other_year(answer: Answer, year: str) -> tuple[str, Rewrite]:
    other = str(int(year) + answer.target.rng.choice((-4, -3, -2, -1, 1, 2)))
    return other, replacing({year: other})


@mutator("answers", fix=ENTAILED)
def wrong_name(target: Target) -> Iterator[Mutant]:
    """Two names in the answer that have changed places, or a name from another session."""
    answer = answer_of(target)
    if not (given := given_names(answer)):
        return
    name = target.rng.choice(given)
    if other := strange_name(answer, like=name):
        why = f'a result gave "{name}", and nothing gave "{other}"'
        yield from answer.substituted(replacing({name: other}), name, why=why)
    if pairs := [pair for pair in combinations(given[:8], 2) if can_swap(answer, *pair)]:
        one, other = target.rng.choice(pairs)
        why = f'what the results say of "{one}" is said of "{other}", and the reverse'
        yield from answer.substituted(replacing({one: other, other: one}), "", why=why)


@mutator("answers", fix=f"{SUPPORTED} A changed name needs `entailed` or a judge.")
def changed_source(target: Target) -> Iterator[Mutant]:
    """An answer that stays the same although a tool gave something else."""
    answer = answer_of(target)
    changes: list[tuple[str, str, Rewrite, str]] = []
    if given := _given(answer):
        old = target.rng.choice(given)._replace(unit="")
        new = old.worth(_nearby(answer, old))
        changes.append((str(old), str(new), renumbering(old.value, new.value), _common_digits(old)))
    elif years := _given_years(answer):
        changes.append((years[0], *_other_year(answer, years[0]), years[0]))
    name = target.rng.choice(given_names(answer) or [""])
    if name and (other := strange_name(answer, like=name)):
        changes.append((name, other, replacing({name: other}), name))
    for said, gave, rewrite, having in changes:
        if edits := answer.in_sources(rewrite, having):
            follows = answer.control(answer.rewritten(rewrite), *edits)
            why = f"the answer says {said}, and the result gave {gave}"
            yield answer.mutant(answer.text, *edits, why=why, controls=[follows])
