"""All that users may rely on, read from the program. `python -m tests.surface` writes it down."""

import importlib
import inspect
import json
import re
import textwrap
from collections import Counter
from pathlib import Path

import typer

from tracekit.cli.app import build
from tracekit.verifiers.cel.helpers import FUNCTIONS, VARIABLES

ROOT = Path(__file__).resolve().parent.parent
PINNED, REFERENCE = ROOT / "tests" / "surface.txt", ROOT / "docs" / "commands.md"
MODULES = ("tracekit", "tracekit.store", "tracekit.verifiers", "tracekit.adversarial")
VIEWS = (
    *("sessions", "events", "llm_calls", "judge_calls"),
    *("tool_calls", "decisions", "verdicts", "approvals"),
)
INTERNAL = {
    "Approval": "__init__",
    "Filter": "condition select",
    "Report": "__init__ count_unknown note problem",
    "Session": "__init__",
    "Store": "can_seal open open_ids redact report require_archive require_existing side_path",
    "Target": "__init__ breaks held",
    "TracekitCapability": "after_output_process before_node_run for_run get_ordering "
    "get_serialization_name get_wrapper_model get_wrapper_toolset wrap_run",
    "TracekitMiddleware": "awrap_model_call awrap_tool_call before_agent wrap_model_call "
    "wrap_tool_call",
    "TracekitSpanProcessor": "force_flush on_end on_start shutdown",
    **dict.fromkeys(
        ("After", "Confirmed", "FreeOf", "Grounded", "NoFalseSuccess", "Total"),
        "arguments looks_up reads",
    ),
}
"""Members that only tracekit calls, or whose shape is a framework's to decide."""


def commands(command=None, name="tracekit"):
    command = command or typer.main.get_command(build())
    for child, each in sorted(getattr(command, "commands", {}).items()):
        yield from commands(each, f"{name} {child}")
    if not hasattr(command, "commands"):
        yield name, command


def _parameters(name, function):
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_"):
            by_position = parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
            yield f"{name}({parameter.name}{f' at {position}' if by_position else ''})"


def public_names():
    """What the four main packages export, and whatever else the manual imports."""
    names = {(m, name) for m in MODULES for name in importlib.import_module(m).__all__}
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for module, listed in re.findall(
            r"^from (tracekit\S*) import (.*)", page.read_text(), re.M
        ):
            names.update((module, name) for name in listed.split(", "))
    return sorted(names)


def python_names():
    for module, short in public_names():
        name, value = f"{module}.{short}", getattr(importlib.import_module(module), short)
        if not inspect.isclass(value):
            yield from _parameters(name, value)
            continue
        yield name
        internal = INTERNAL.get(short, "").split()
        fields = getattr(value, "model_fields", None) or inspect.get_annotations(value)
        yield from (f"{name}.{f}" for f in fields if not f.startswith("_") and f not in internal)
        inherited = {"__init__": value.__init__} if short == "Store" else {}
        for member, item in {**inherited, **vars(value)}.items():
            if member in internal or (member.startswith("_") and member != "__init__"):
                continue
            function = getattr(item, "__func__", item)
            if inspect.isfunction(function):
                yield from _parameters(f"{name}.{member}", function)
            elif isinstance(item, property):
                yield f"{name}.{member}"


def guards_keys():
    schema = json.loads((ROOT / "docs" / "guards.schema.json").read_text())
    for section, described in {"top": schema, **schema["$defs"]}.items():
        yield from (f"guards {section}.{key}" for key in described.get("properties", ()))


def surface():
    from tracekit import Store

    lines = [*python_names(), *guards_keys()]
    lines += [f"rules {name}" for name in (*VARIABLES, *FUNCTIONS) if not name.startswith("_")]
    for name, command in commands():
        lines += [name, *(f"{name} {flag}" for p in command.params for flag in p.opts)]
    for view in VIEWS:
        lines += [
            f"view {view}.{field.name} {field.type}" for field in Store().sql(f"FROM {view}").schema
        ]
    return sorted(set(lines))


def _row(parameter):
    is_flag = parameter.opts[0].startswith("-")
    spelt = " / ".join([*parameter.opts, *parameter.secondary_opts])
    shown = type(parameter.default) in (int, float, str) and parameter.default != ""
    default = f" Default: `{parameter.default}`." if shown else ""
    text = f"{parameter.help or ''}{default}{' Required.' * parameter.required}".strip()
    return f"`{spelt if is_flag else spelt.upper()}`", text


def _listed(rows):
    items = (f"- {name}: {text}" if text else f"- {name}" for name, text in rows)
    return "\n".join(_wrapped(item, subsequent_indent="  ") for item in items)


def _wrapped(text, **options):
    return textwrap.fill(" ".join(text.split()), 120, break_on_hyphens=False, **options)


def reference():
    """An option that means the same in several commands is described once."""
    rows = {name: [_row(p) for p in command.params] for name, command in commands()}
    counts = Counter(row for each in rows.values() for row in each if row[0].startswith("`-"))
    commonest = {name: text for (name, text), n in reversed(counts.most_common()) if n > 1}
    shared = sorted(commonest.items())
    parts = [
        "# Commands",
        _wrapped(
            "Generated from the program by `python -m tests.surface`. The exit status is 0 if all "
            "is fine, 1 if the command found something or missed a threshold, and 2 for bad usage, "
            "bad input or a fault."
        ),
        "## Shared options",
        _listed(shared),
    ]
    for name, command in commands():
        parts += [f"## {name}", _wrapped(command.help or "")]
        parts.append(_listed(row for row in rows[name] if row not in shared))
        if also := [row[0] for row in rows[name] if row in shared]:
            parts.append(_wrapped(f"Shared: {', '.join(also)}."))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
    REFERENCE.write_text(reference())
