"""The settings that make Claude Code call the hook."""

import math
import shlex
import sys
from pathlib import Path
from typing import Any

from tracekit.gate import load_gate
from tracekit.integrations.claude_code.events import HANDLERS
from tracekit.integrations.claude_code.process import BLOCK, NEVER_BLOCKED
from tracekit.store import Store

_MARGIN_S = 10


def settings(
    guards: str | None, store: Path | None, role: str | None, timeout_s: float
) -> dict[str, Any]:
    """For `.claude/settings.json`. Claude Code waits longer than the hook, so the hook can deny."""
    if guards is not None:
        load_gate(guards)  # a mistake shows now, and not as a denial of every call
        guards = str(Path(guards).absolute())
    options = {"--guards": guards, "--store": Store(store).path, "--role": role}
    given = [word for pair in options.items() if pair[1] is not None for word in pair]
    # -P: a folder named tracekit in the project, which the agent could write, is not imported.
    words = [
        sys.executable,
        "-P",
        "-m",
        "tracekit",
        "hook",
        *given,
        "--timeout-s",
        f"{timeout_s:g}",
    ]
    command = shlex.join(map(str, words))

    def hook(event: str) -> dict[str, Any]:
        # A Python that is missing or killed ends with a status that Claude Code would let pass.
        line = command if event in NEVER_BLOCKED else f"{command} || exit {BLOCK}"
        return {"type": "command", "command": line, "timeout": math.ceil(timeout_s) + _MARGIN_S}

    hooks = {event: [{"hooks": [hook(event)]}] for event in HANDLERS}
    # A skill's inline shell command would run with no event, and so past the guards.
    return {"hooks": hooks, **({} if guards is None else {"disableSkillShellExecution": True})}
