"""Hands a tool to the sandbox that its guards give it."""

from typing import Any

from tracekit.errors import TracekitError
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Body
from tracekit.harness.runtime import Attempt


def command(argv: list[str]) -> dict[str, Any]:
    """Run a command, given as a list of words, and give its exit status and output."""
    # Reached only with no profile: with one, `run_sandboxed` runs the command in its place.
    raise TracekitError("A command runs only in a sandbox. Give its tool one in the guards.")


def run_sandboxed(session: LiveSession, tool: str, body: Body, timeout_s: float | None) -> Attempt:
    from tracekit.harness.sandbox import run_command, run_function

    gate = session.declaring(tool).guard
    profile = gate.tool(tool).sandbox
    assert profile is not None
    limits = [limit for limit in (profile.timeout_s, timeout_s) if limit is not None]
    profile = profile.model_copy(update={"timeout_s": min(limits, default=None)})
    if body.function is not command:
        ran = run_function(body.function, body.args, body.kwargs, profile, folder=gate.folder)
        return Attempt(ran.value, ran.error, ran.stdout, ran.stderr)
    [argv] = *body.args, *body.kwargs.values()
    ran = run_command(argv, profile, folder=gate.folder)
    if ran.error is not None:
        return Attempt(None, ran.error, ran.stdout, ran.stderr)
    return Attempt({"exit_status": ran.value, "stdout": ran.stdout, "stderr": ran.stderr})
