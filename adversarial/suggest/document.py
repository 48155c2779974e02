"""The guards file that holds the rules."""

import hashlib
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from tracekit.adversarial.suggest.report import Suggested, Suggestion
from tracekit.errors import TracekitError
from tracekit.text import counted, one_line

_MARK = "# Written by `tracekit suggest`, which replaces it only while it is unedited: "
_WIDTH = 100


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, ">" if len(text) > 80 else None)


_Dumper.add_representer(str, _represent_text)


def dump(value: Any, *, flow: bool | None = None) -> str:
    return yaml.dump(
        value,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=flow,
        width=_WIDTH - 15,
    )


def render(suggestion: Suggestion, frame: Mapping[str, Any], first: Iterable[Any] = ()) -> str:
    """The whole file. `frame` holds the keys that precede `let`, and `first` leads `verifiers`."""
    parts = [_comment(_preface(suggestion)) + "version: 1\n"]
    parts += [
        dump({key: value}, flow=None if key == "tools" else False) for key, value in frame.items()
    ]
    if suggestion.let:
        parts.append(dump({"let": suggestion.let}, flow=False))
    entries = [*map(_entry, first), *(_support(r) + _entry(r.entry) for r in suggestion.rules)]
    if entries:
        parts.append("verifiers:\n" + "\n".join(entries))
    body = "\n".join(parts)
    return f"{_MARK}{_digest(body)}\n{body}"


def _preface(suggestion: Suggestion) -> str:
    mined = f"Mined from {counted(suggestion.sessions, 'session')}."
    if suggestion.guards and not suggestion.includes_guards:
        mined += f" These rules go beside those of {suggestion.guards}, which are not included."
    return f"{mined} Read each rule before you use it. {suggestion.caveat}"


def _entry(entry: Mapping[str, Any]) -> str:
    text = "".join(
        dump({k: v}, flow=None if isinstance(v, list | dict) else False) for k, v in entry.items()
    )
    return "  - " + textwrap.indent(text, "    ").lstrip()


def _support(rule: Suggested) -> str:
    calls, sessions = rule.support.calls, counted(rule.support.sessions, "session")
    text = f"Held in {calls - rule.support.stopped:,} of {counted(calls, 'call')}, in {sessions}."
    if not calls:
        text = "Extended from like arguments of other tools, since no good call had this one."
    elif not rule.held_out.calls:
        text += " Not validated: it could not be mined with any sessions left out."
    elif rule.held_out.stopped:
        text += f" Review: it stopped {rule.held_out} of the calls left out of the mining."
    if calls and rule.extended_to:
        text += f" Extended to {', '.join(rule.extended_to)}, where no good call tried it."
    if rule.closes:
        text += f" Stops survivors of {', '.join(rule.closes)}."
    return _comment(text, "  ")


def _comment(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(one_line(text, 2000), _WIDTH - len(indent) - 2)
    return "".join(f"{indent}# {line}\n" for line in lines)


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:12]


def require_replaceable(path: Path) -> None:
    """Refuse a file that holds anything but what this command wrote."""
    if not path.exists():
        return
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    mark, _, body = text.partition("\n")
    if text.strip() and mark != _MARK + _digest(body):
        cause = "was edited after it was suggested" if mark.startswith(_MARK) else "exists already"
        raise TracekitError(f"{path} {cause}. Choose another --out, or replace it with --force.")
