"""One run of the hook. Claude Code carries on after a crash or a time-out, so neither may occur."""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import orjson

from tracekit.errors import TracekitError
from tracekit.harness.execution import describe_error
from tracekit.text import printable

Json = dict[str, Any]

BLOCK = 2
"""The one exit status that stops what the hook was asked about."""
NEVER_BLOCKED = ("Stop", "SessionEnd", "PermissionDenied")
"""Nothing is left to stop at these, and to block `Stop` would make the model go on."""


def permission(decision: str, reason: str) -> Json:
    """The reply to `PreToolUse`. It is never `allow`, which would skip the user's own prompts."""
    said = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}}


def run(handle: Callable[[Json], Json | None], timeout_s: float) -> int:
    """Give the event on standard input to `handle`, print its reply, and give the exit status."""
    event: Json = {}
    stdout, speaking = sys.stdout.buffer, threading.Lock()

    def say(reply: Json | None, status: int) -> int:
        with speaking:
            watchdog.cancel()
            stdout.write(b"" if reply is None else orjson.dumps(reply) + b"\n")
            stdout.flush()
        return status

    def give_up() -> None:
        try:
            say(*_failure(event, f"no decision within {timeout_s:g} s"))
        finally:
            os._exit(0 if event.get("hook_event_name") in NEVER_BLOCKED else BLOCK)

    watchdog = threading.Timer(timeout_s, give_up)
    watchdog.daemon = True
    watchdog.start()
    try:
        event.update(_read_event())
        with redirect_stdout(sys.stderr):  # a guard that prints must not spoil the reply
            reply = handle(event)
    except BaseException as error:
        cause = str(error) if isinstance(error, TracekitError) else describe_error(error)
        return say(*_failure(event, cause))
    return say(reply, 0)


def _read_event() -> Json:
    # JavaScript writes the lone surrogates of a cut string, which orjson would refuse.
    try:
        event = json.loads(sys.stdin.buffer.read())
    except ValueError as error:
        raise TracekitError(f"Standard input is not JSON: {error}") from None
    if not isinstance(event, dict):
        raise TracekitError("Standard input is not a JSON object.")
    return event


def _failure(event: Json, cause: str) -> tuple[Json | None, int]:
    name, reason = event.get("hook_event_name"), printable(f"tracekit hook failed: {cause}")
    print(reason, file=sys.stderr, flush=True)
    if name in NEVER_BLOCKED:
        return {"systemMessage": reason}, 0
    return permission("deny", reason) if name in ("PreToolUse", None) else None, BLOCK
