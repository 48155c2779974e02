"""The protocol's requests as tool calls, under the names that Claude Code gives its tools."""

import re
import shlex
from pathlib import Path
from typing import Any

from acp.schema import CreateTerminalRequest, ReadTextFileRequest, WriteTextFileRequest

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import as_text
from tracekit.harness.door import Proposal
from tracekit.integrations.acp.peer import Json, objects, part

EditorRequest = ReadTextFileRequest | WriteTextFileRequest | CreateTerminalRequest

KIND_OF_TOOL = {"Read": "read", "Write": "edit", "Edit": "edit", "Bash": "execute"}

_PATH_KEY = re.compile(r"(?:.*_)?(?:path|file)s?|.*Paths?|source|destination")
_MAY_EXPAND = re.compile(r"[\w@%+=:,./~*$-]+|\||\|\||&&|>>?", re.ASCII)
"""Some editors hand a terminal's words to a shell, so these are judged as a shell reads them."""


def of_request(request: EditorRequest, cwd: str) -> Proposal:
    """What the agent asks the editor to do."""
    if isinstance(request, ReadTextFileRequest):
        lines = without_blanks({"offset": request.line, "limit": request.limit})
        return Proposal("Read", {"file_path": request.path, **lines})
    if isinstance(request, WriteTextFileRequest):
        return Proposal("Write", {"file_path": request.path, "content": request.content})
    variables = request.env or []
    words = [f"{shlex.quote(each.name)}={shlex.quote(each.value)}" for each in variables]
    if not all(each.name.isascii() and each.name.isidentifier() for each in variables):
        words.insert(0, "env")
    words.append(_command(request.command, request.args or []))
    return Proposal("Bash", {"command": " ".join(words), "workdir": request.cwd or cwd})


def of_tool_call(fields: Json, cwd: str) -> list[Proposal]:
    """What the agent says that one of its own tools does. Each file that it touches is a call."""
    kind, given, name = fields.get("kind"), part(fields, "rawInput"), fields.get("name")
    if kind in ("read", "search", "edit", "delete", "move"):
        calls = _file_calls(fields, kind)
    elif kind == "execute":
        calls = _shell_calls(given, cwd)
    else:
        calls = [("WebFetch", given)] if kind == "fetch" and "url" in given else []
    if not calls and isinstance(name, str) and name:
        calls = [(name, fields.get("rawInput", {}))]
    if not calls:
        tool = f"acp_{kind}" if kind in ("think", "switch_mode") else "acp_other"
        calls = [(tool, {"title": fields.get("title"), "input": fields.get("rawInput")})]
    call_id = as_text(fields["toolCallId"])
    return [
        Proposal(tool, arguments, f"{call_id}/{number}" if number else call_id)
        for number, (tool, arguments) in enumerate(calls)
    ]


def target(tool: str, arguments: Any) -> tuple[str | None, Any]:
    """What a call does and to what, by which a request is known as part of a reported call."""
    if tool not in KIND_OF_TOOL or not isinstance(arguments, dict):
        return None, None
    return KIND_OF_TOOL[tool], arguments.get("command" if tool == "Bash" else "file_path")


def _command(program: str, arguments: list[str]) -> str:
    """Agents also send a whole command line as the program."""
    is_file = program.startswith("/") and len(program) < 256 and Path(program).is_file()
    words = (word if _MAY_EXPAND.fullmatch(word) else shlex.quote(word) for word in arguments)
    return " ".join([shlex.quote(program) if is_file else program, *words])


def _shell_calls(given: Json, cwd: str) -> list[tuple[str, Any]]:
    command, arguments = given.get("command", given.get("cmd")), given.get("args")
    words: list[Any] = command if isinstance(command, list) else [command]
    words = [*words, *arguments] if isinstance(arguments, list) else words
    if not words or not all(isinstance(word, str) for word in words):
        return []
    folder = given.get("workdir") or given.get("cwd") or cwd
    return [("Bash", {**given, "command": _command(words[0], words[1:]), "workdir": folder})]


def _file_calls(fields: Json, kind: str) -> list[tuple[str, Any]]:
    given = part(fields, "rawInput")
    diffs = [each for each in objects(fields, "content") if each.get("type") == "diff"]
    named = [each.get("path") for each in objects(fields, "locations")]
    for key, value in given.items():
        if _PATH_KEY.fullmatch(key):
            named += value if isinstance(value, list) else [value]
    changed = [diff.get("path") for diff in diffs]
    paths = dict.fromkeys(path for path in named if isinstance(path, str) and path not in changed)
    calls = [_change(diff) for diff in diffs]
    if kind == "search":
        return calls + [("Grep", {**given, "path": path}) for path in paths or ["."]]
    tool = "Read" if kind == "read" else "Write" if "content" in given else "Edit"
    return calls + [(tool, {**given, "file_path": path}) for path in paths]


def _change(diff: Json) -> tuple[str, Any]:
    path, old, new = diff.get("path"), diff.get("oldText"), diff.get("newText")
    if not old:
        return "Write", {"file_path": path, "content": new}
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}
