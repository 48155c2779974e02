"""`@tracekit.tool`: sends every call of a function down the harness's path."""

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast, overload

from tracekit.errors import TracekitError
from tracekit.harness import streams
from tracekit.harness.ambient import find_scope
from tracekit.harness.execution import perform
from tracekit.harness.invocation import invocation
from tracekit.harness.proposal import Body, Proposal
from tracekit.harness.runtime import ASYNC, BLOCKING, complete
from tracekit.harness.sandboxed import command, run_sandboxed
from tracekit.harness.scope import EXPECTED, Scope
from tracekit.harness.signatures import DECORATED, ToolSignature
from tracekit.harness.stand_in import current_stand_in
from tracekit.harness.values import judged
from tracekit.text import cut

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, ignore: Collection[str] = ()) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, name: str | None = None, ignore: Collection[str] = ()
) -> F | Callable[[F], F]:
    """Record every call of a function, and gate it if the session has guards.

    It can be sync, async or a generator. `ignore` names parameters that the agent does not choose,
    such as a database connection, which are then neither recorded nor shown to the guards.
    """

    def decorate(function: F) -> F:
        if not callable(function):
            raise TracekitError(f"A tool is a function. To name one, pass name={function!r}.")
        signature = ToolSignature(function, name, ignore)
        wrapper: Any = functools.wraps(function)(_wrap(signature))
        wrapper.__tracekit_tool__ = signature
        DECORATED.add(signature)
        return cast(F, wrapper)

    return decorate if function is None else decorate(function)


def command_tool(name: str) -> Callable[[list[str]], dict[str, Any]]:
    """A tool that runs a command, given as `argv`, in the sandbox of its profile and nowhere else.

    It returns `exit_status`, `stdout` and `stderr`.
    """
    return tool(name=name)(command)


def _wrap(signature: ToolSignature) -> Callable[..., Any]:
    function, name = signature.function, signature.name

    def call(*args: Any, **kwargs: Any) -> Any:
        scope = find_scope()
        proposal, work = invocation(scope, signature, args, kwargs)
        if scope.unclaimed is None or not _claim(scope, proposal):
            return _shown(scope, complete(perform(scope, BLOCKING, proposal, work)).unwrap())
        if _is_sandboxed(scope, name):
            return run_sandboxed(scope.session, name, Body(function, args, kwargs), None).unwrap()
        return function(*args, **kwargs)

    async def acall(*args: Any, **kwargs: Any) -> Any:
        scope = find_scope()
        proposal, work = invocation(scope, signature, args, kwargs)
        if scope.unclaimed is None or not _claim(scope, proposal):
            return _shown(scope, (await perform(scope, ASYNC, proposal, work)).unwrap())
        if _is_sandboxed(scope, name):
            body = Body(function, args, kwargs)
            return (
                await ASYNC.offload(lambda: run_sandboxed(scope.session, name, body, None))
            ).unwrap()
        return await function(*args, **kwargs)

    EXPECTED.set()
    if signature.is_generator:
        return streams.wrap_async(signature) if signature.is_async else streams.wrap(signature)
    return acall if signature.is_async else call


def _shown(scope: Scope, value: Any) -> Any:
    """A caller in Python gets a text cut only where the guards ask for that."""
    gate = scope.session.gate
    if gate is None or not isinstance(value, str):
        return value
    limits = gate.config.limits
    return cut(value, limits.result_chars) if "result_chars" in limits.model_fields_set else value


def _is_sandboxed(scope: Scope, name: str) -> bool:
    settings = scope.session.settings(name)
    return settings is not None and settings.sandbox is not None and not current_stand_in()


def _claim(scope: Scope, proposal: Proposal) -> bool:
    """Whether this is the call that a framework has had admitted, and so is gated already."""
    admitted = scope.unclaimed
    if admitted is None or admitted.tool != proposal.tool:
        return False
    if not _agrees(judged(admitted.arguments), judged(proposal.arguments)):
        return False
    scope.unclaimed = None
    return True


def _agrees(sent: Any, received: Any) -> bool:
    """Whether the function got what the model sent, with defaults and context added at most."""
    if isinstance(sent, dict) and isinstance(received, dict):
        return all(_agrees(value, received.get(key, value)) for key, value in sent.items())
    if isinstance(sent, list) and isinstance(received, list):
        return len(sent) == len(received) and all(map(_agrees, sent, received))
    return bool(sent == received)
