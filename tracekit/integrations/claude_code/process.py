"""One run of the hook. Claude Code carries on after a crash or a time-out, so neither may occur."""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import orjson

from tracekit.errors import TracekitError
from tracekit.harness.door import describe_error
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


def required_text(event: Json, key: str) -> str:
    value = event.get(key)
    if not isinstance(value, str) or not value:
        raise TracekitError(f'The event on standard input has no "{key}".')
    return value


def run(handle: Callable[[Json], Json | None], timeout_s: float) -> int:
    """Give the event on standard input to `handle`, print its reply, and give the exit status."""
    event: Json = {}
    stdout, speaking = sys.stdout.buffer, threading.Lock()
    statuses: list[int] = []

    def say(compose: Callable[[], tuple[Json | None, int]]) -> int:
        """The first to speak has the only word."""
        with speaking:
            if not statuses:
                reply, status = compose()
                stdout.write(b"" if reply is None else orjson.dumps(reply) + b"\n")
                stdout.flush()
                statuses.append(status)
        return statuses[0]

    def give_up() -> None:
        status = BLOCK
        try:
            status = say(partial(_failure, event, f"no decision within {timeout_s:g} s"))
        finally:
            os._exit(status)

    # It is never cancelled: a thread that a guard left running could hold up the exit too.
    watchdog = threading.Timer(timeout_s, give_up)
    watchdog.daemon = True
    watchdog.start()
    try:
        event.update(_read_event())
        if event.get("hook_event_name") != "SessionEnd":
            os.environ["TRACEKIT_AUTO_SEAL"] = "0"  # the user would be kept waiting for it
        with redirect_stdout(sys.stderr):  # a guard that prints must not spoil the reply
            reply = handle(event)
    except BaseException as error:
        cause = str(error) if isinstance(error, TracekitError) else describe_error(error)
        return say(partial(_failure, event, cause))
    return say(lambda: (reply, 0))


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
