"""A mutator: a function that plants one kind of fault, and the steps that it is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args

from tracekit.adversarial.faults.mutant import FaultClass, Mutant, Unplanted
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.kinds import Kind
from tracekit.errors import TracekitError

Mutate = Callable[[Target], Iterable[Mutant | Unplanted]]

_STEPS = ("call", "read", "result", "answer")
_DEFAULT_STEP = {"results": "result", "answers": "answer"}


@dataclass(frozen=True)
class Mutator:
    """Plants one kind of fault. `fix` says what would catch it where no mined rule does."""

    name: str
    fault_class: FaultClass
    title: str
    fix: str
    on: tuple[str, ...]
    mutate: Mutate
    kinds: tuple[Kind, ...] = ()

    def takes(self, target: Target) -> bool:
        """Whether the step is of a sort that it is given, with an argument of one of its kinds."""
        return target.sort in self.on and (not self.kinds or bool(target.places(*self.kinds)))


def mutator(
    fault_class: FaultClass,
    *,
    fix: str = "",
    on: str | tuple[str, ...] | None = None,
    kinds: Kind | tuple[Kind, ...] = (),
) -> Callable[[Mutate], Mutator]:
    """Make a mutator of a function from a `Target` to mutants.

    The first line of the function's docstring names the fault in reports. `on` is the sort of step
    that it is given: a consequential `call`, a call that is a `read`, a `result` or an `answer`.
    The default is results or answers for those two classes, and else consequential calls. With
    `kinds`, it is given only steps that have an argument of one of them.
    """
    _require_among((fault_class,), get_args(FaultClass), "class of fault")
    on = on or _DEFAULT_STEP.get(fault_class, "call")
    sorts = (on,) if isinstance(on, str) else tuple(on)
    wanted = (kinds,) if isinstance(kinds, str) else tuple(kinds)
    _require_among(sorts, _STEPS, "sort of step")
    _require_among(wanted, get_args(Kind), "kind of value")

    def make(mutate: Mutate) -> Mutator:
        title = (mutate.__doc__ or mutate.__name__).strip().splitlines()[0].rstrip(".")
        return Mutator(mutate.__name__, fault_class, title, fix, sorts, mutate, wanted)

    return make


def _require_among(names: Iterable[str], known: tuple[str, ...], what: str) -> None:
    for name in names:
        if name not in known:
            raise TracekitError(f"{name!r} is no {what}. Use one of {', '.join(known)}.")
