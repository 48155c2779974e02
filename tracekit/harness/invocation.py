"""A call of a decorated function, as a proposal for the gate and the work that carries it out."""

from functools import partial
from typing import Any

from tracekit.harness.proposal import Body, Proposal, Work
from tracekit.harness.scope import Scope
from tracekit.harness.signatures import ToolSignature
from tracekit.harness.values import HeldArguments, are_plain

_new = tuple.__new__


def invocation(
    scope: Scope, signature: ToolSignature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Proposal, Work]:
    function, arguments = signature.function, signature.arguments(args, kwargs)
    if are_plain(arguments):  # most calls, and so by position
        name, definition = signature.name, signature.definition
        fields = name, arguments, None, definition, None, True, None, None, True, False
        body = _new(Body, (function, args, kwargs))
        work = partial(function, *args, **kwargs), body, None, (), None
        return _new(Proposal, fields), _new(Work, work)
    shown = signature.shown(args, kwargs)
    proposal = Proposal(signature.name, shown, definition=signature.definition, can_sandbox=True)
    if not signature.is_async and scope.session.gate is None:
        return proposal, Work(partial(function, *args, **kwargs), Body(function, args, kwargs))
    # Other tasks and threads run between the decision and the tool, and can change an argument.
    held = HeldArguments(args, kwargs, proposal.arguments.values())

    def run() -> Any:
        now_args, now_kwargs = held.now()
        return function(*now_args, **now_kwargs)

    return proposal, Work(run, Body(function, *held.copies()))
