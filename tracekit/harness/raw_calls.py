"""`Harness`: takes a model's raw tool call and gives the message to send back."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tracekit.errors import Denied, StoreError, TracekitError
from tracekit.events.chat import AskedCall, asked_call
from tracekit.events.encoding import as_text, snapshot
from tracekit.harness.ambient import find_scope
from tracekit.harness.execution import perform
from tracekit.harness.failures import describe_error, is_pause
from tracekit.harness.proposal import Body, Proposal, Work
from tracekit.harness.runtime import ASYNC, BLOCKING, Runtime, complete
from tracekit.harness.scope import Scope
from tracekit.harness.signatures import ToolSignature, core_of, signature_of
from tracekit.text import cut

_DEFAULT_RESULT_CHARS = 100_000


class Harness:
    """Runs a model's tool calls in the current session. The functions need no decorator."""

    def __init__(
        self, tools: Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]
    ) -> None:
        named = tools.items() if isinstance(tools, Mapping) else [(None, f) for f in tools]
        self._tools: dict[str, ToolSignature] = {}
        for name, function in named:
            signature = _signature(function, name)
            if self._tools.setdefault(signature.name, signature) is not signature:
                raise TracekitError(f"Two tools are named {signature.name}.")

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The definitions to offer a model, in OpenAI's chat form."""
        return [signature.definition() for signature in self._tools.values()]

    def run(self, tool_call: Any) -> dict[str, Any]:
        """Gate and run a call of OpenAI's chat or responses API or of Anthropic's.

        The reply has the form that the same API expects. A denial or a failure is a reply too, so
        that the model can carry on. Only `ApprovalRequired` is raised, and `Denied` once the
        session is over.
        """
        return complete(self._run(tool_call, BLOCKING))

    async def arun(self, tool_call: Any) -> dict[str, Any]:
        """`run` for async code. A sync tool runs on a thread."""
        return await self._run(tool_call, ASYNC)

    async def _run(self, tool_call: Any, runtime: Runtime) -> dict[str, Any]:
        raw = snapshot(tool_call)
        if not isinstance(raw, dict):
            raise TracekitError(f"A tool call is an object, not {type(tool_call).__name__}.")
        asked, scope = asked_call(raw), find_scope()
        try:
            attempt = await perform(scope, runtime, *self._prepare(asked, runtime))
        except Denied as denied:
            if scope.session.is_over:
                raise
            return _reply(raw, asked, as_text(denied.refusal()), failed=True)
        error = attempt.error
        if error is None:
            return _reply(raw, asked, shown_to_model(scope, attempt.value), failed=False)
        if is_signal(error):
            raise error
        failure = {"status": "error", "reason": describe_error(error)}
        return _reply(raw, asked, shown_to_model(scope, failure), failed=True)

    def _prepare(self, asked: AskedCall, runtime: Runtime) -> tuple[Proposal, Work]:
        signature, arguments = self._tools.get(asked.tool), asked.arguments
        proposal = Proposal(asked.tool, arguments, asked.call_id)
        if signature is None:
            refusal = f"There is no tool {asked.tool!r}. There are: {', '.join(self._tools)}."
            return proposal._replace(refusal=refusal), Work(tuple)
        # Below another decorator, the tool's own claims the call, and takes it to the sandbox.
        below = signature_of(core_of(signature.function))
        can_sandbox = below is None or below.name == signature.name
        proposal = proposal._replace(definition=signature.definition, can_sandbox=can_sandbox)
        if not isinstance(arguments, dict):
            return proposal._replace(refusal="The arguments are not a JSON object."), Work(tuple)
        try:
            body = Body(signature.function, (), signature.from_json(arguments))
        except ValueError as error:
            return proposal._replace(refusal=f"The arguments do not fit: {error}"), Work(tuple)
        proposal = proposal._replace(arguments=signature.arguments((), body.kwargs))
        return proposal, Work(_runner(signature, body, runtime), None if below else body)


def shown_to_model(scope: Scope, value: Any) -> str:
    """A result as text, cut at the session's `result_chars`."""
    gate = scope.session.gate
    return cut(as_text(value), gate.config.limits.result_chars if gate else _DEFAULT_RESULT_CHARS)


def is_signal(error: BaseException) -> bool:
    """Whether an error from a tool is meant for the agent's code, and not for the model."""
    return not isinstance(error, Exception) or isinstance(error, StoreError) or is_pause(error)


def _signature(function: Callable[..., Any], name: str | None) -> ToolSignature:
    # What a partial has bound is the developer's choice, which a model must not override.
    ignored = set(function.keywords if isinstance(function, functools.partial) else ())
    if (decorated := signature_of(core_of(function))) is not None:
        name, ignored = name or decorated.name, ignored | decorated.ignored
    return ToolSignature(_undecorated(function), name, ignored)


def _undecorated(function: Any) -> Any:
    """A function without `@tracekit.tool`, unless another decorator is above it and must run."""
    if isinstance(function, functools.partial):
        return functools.partial(_undecorated(function.func), *function.args, **function.keywords)
    decorated = signature_of(function)
    if decorated is None or function.__wrapped__ is not decorated.function:
        return function
    if inspect.ismethod(function):
        return decorated.function.__get__(function.__self__)
    return decorated.function


def _runner(signature: ToolSignature, body: Body, runtime: Runtime) -> Callable[[], Any]:
    def run() -> Any:
        value = body.function(**body.kwargs)
        return list(value) if inspect.isgenerator(value) else value

    async def arun() -> Any:
        value = run() if signature.is_async else await runtime.offload(run)
        if inspect.isasyncgen(value):
            return [item async for item in value]
        return await value if inspect.iscoroutine(value) else value

    if runtime is BLOCKING and signature.is_async:
        raise TracekitError(f"{signature.name} is async. Use `await harness.arun(...)`.")
    return run if runtime is BLOCKING else arun


def _reply(raw: dict[str, Any], asked: AskedCall, text: str, *, failed: bool) -> dict[str, Any]:
    if raw.get("type") == "tool_use":
        result = {"type": "tool_result", "tool_use_id": asked.call_id, "content": text}
        return {**result, "is_error": failed}
    if raw.get("type") == "function_call":
        return {"type": "function_call_output", "call_id": asked.call_id, "output": text}
    return {"role": "tool", "tool_call_id": asked.call_id, "content": text}
