"""A call of a decorated function, as a proposal for the gate and the work that carries it out."""

from typing import Any

from tracekit.harness.proposal import Body, Proposal, Work
from tracekit.harness.scope import Scope
from tracekit.harness.signatures import ToolSignature
from tracekit.harness.values import HeldArguments, are_plain


def invocation(
    scope: Scope, signature: ToolSignature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Proposal, Work]:
    function, arguments = signature.function, signature.arguments(args, kwargs)
    is_plain = are_plain(arguments)
    proposal = Proposal(
        signature.name,
        arguments if is_plain else signature.shown(args, kwargs),
        definition=signature.definition,
        can_sandbox=True,
        is_prepared=is_plain,
    )
    if is_plain or not (signature.is_async or scope.session.gate is not None):
        return proposal, Work(lambda: function(*args, **kwargs), Body(function, args, kwargs))
    # Other tasks and threads run between the decision and the tool, and can change an argument.
    held = HeldArguments(args, kwargs, proposal.arguments.values())

    def run() -> Any:
        now_args, now_kwargs = held.now()
        return function(*now_args, **now_kwargs)

    return proposal, Work(run, Body(function, *held.copies()))
