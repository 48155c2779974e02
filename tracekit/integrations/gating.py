"""What the frameworks share of a tool call's way through the harness."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from tracekit.errors import Blocked, Denied
from tracekit.events.chat import AskedCall, asked_calls, message_text, tool_definition
from tracekit.events.encoding import as_text, parse_arguments
from tracekit.harness import escalation
from tracekit.harness.admission import admit
from tracekit.harness.book import Waiting
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Proposal
from tracekit.harness.raw_calls import shown_to_model
from tracekit.harness.runtime import Runtime
from tracekit.harness.scope import Scope
from tracekit.harness.tools import signature_of
from tracekit.integrations.chat import Message

NO_OBJECT = "The arguments are not a JSON object."


@dataclass(frozen=True)
class _Definition:
    """Equal for equal definitions, so that a session takes each one in once."""

    json: str

    def __call__(self) -> Any:
        return orjson.loads(self.json)


def propose(
    definition: Mapping[str, Any], arguments: Any, call_id: str | None, function: Any
) -> Proposal:
    """A call of the tool that has this definition and runs this function."""
    name, described = tool_definition(definition)
    arguments = parse_arguments(arguments)
    decorated = signature_of(function)
    proposal = Proposal(
        name,
        arguments,
        call_id,
        _Definition(as_text(definition)),
        can_sandbox=decorated is not None and decorated.name == name,
    )
    if not isinstance(arguments, dict):
        return proposal._replace(refusal=NO_OBJECT)
    # A rule must see the amount that will be used, whether or not the model spelt it out.
    defaults = {
        key: schema["default"]
        for key, schema in described.get("parameters", {}).get("properties", {}).items()
        if key not in arguments and isinstance(schema, dict) and schema.get("default") is not None
    }
    return proposal._replace(arguments={**arguments, **defaults})


def refusal(blocked: Blocked) -> str:
    """What the model reads in place of a result."""
    return as_text(blocked.refusal())


def shown(scope: Scope, value: Any) -> Any:
    """A result, or the start of its text if it is too long. Images and files pass whole."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | dict) for item in items):
        return value
    text = as_text(value)
    cut = shown_to_model(scope, text)
    return value if cut == text else cut


async def deny(scope: Scope, runtime: Runtime, call: AskedCall, reason: str) -> None:
    """Put a call that a framework turns down itself on record, where it counts as a step."""
    call_id, tool, arguments = call
    if scope.session.trail.events.asked(tool, arguments, call_id):
        with suppress(Denied):
            await admit(scope, runtime, Proposal(tool, arguments, call_id, refusal=reason))


async def deny_unmade(scope: Scope, runtime: Runtime, messages: Sequence[Message]) -> None:
    """Deny those calls of the last reply that failed without coming to the gate."""
    failures: dict[Any, str] = {}
    for message in reversed(messages):
        if message["role"] == "assistant":
            for call in asked_calls(message):
                if call.call_id in failures:
                    await deny(scope, runtime, call, failures[call.call_id])
            return
        if message.get("is_error"):
            failures[message.get("tool_call_id")] = message_text(message)


def approve(session: LiveSession, proposal: Proposal, approver: str) -> None:
    """Record a framework's approval. It holds only for the arguments that were escalated."""
    trail = session.trail
    with trail:
        pending = _waiting(session, proposal.call_id, lambda status: status == "pending")
        for waiting in pending:
            if trail.is_same(waiting.call, proposal.tool, proposal.arguments):
                _answer(session, waiting, "approved", approver, "")
            else:
                _reject(session, waiting, approver, "It was resumed with other arguments.")


def reject(session: LiveSession, call_id: str, approver: str, reason: str) -> None:
    """Record that a framework will not run a call, whatever the queue has said of it."""
    with session.trail:
        for waiting in _waiting(session, call_id, lambda status: status in ("pending", "approved")):
            _reject(session, waiting, approver, reason)


def approver_name(given: Any, framework: str) -> str:
    """A framework lets an answer be given with no name, and the trail then says just that."""
    return str(given or "").strip() or f"unnamed, through {framework}"


def _waiting(
    session: LiveSession, call_id: str | None, wanted: Callable[[str], bool]
) -> list[Waiting]:
    now_us = session.trail.clock()
    waiting = session.trail.book.waiting.values()
    return [w for w in waiting if w.call.call_id == call_id and wanted(w.status(now_us))]


def _reject(session: LiveSession, waiting: Waiting, approver: str, reason: str) -> None:
    escalation.close(session, _answer(session, waiting, "rejected", approver, reason), "rejected")


def _answer(
    session: LiveSession, waiting: Waiting, outcome: str, approver: str, reason: str
) -> Waiting:
    answer = session.trail.answer(waiting.request, outcome, actor=approver, reason=reason)
    session.trail.advance()
    return waiting._replace(answer=answer)
