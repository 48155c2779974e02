"""A guards file to start from, written from the tools that sessions have used."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, get_args

import jinja2
import yaml

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.harms.offers import offered
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.survey import Survey
from tracekit.adversarial.relations import Profile, RecordedSession
from tracekit.adversarial.suggest.base import tool_settings
from tracekit.events.encoding import as_text
from tracekit.events.trace import Trace
from tracekit.text import counted, one_line
from tracekit.verifiers.shell.verifier import Harm

_PLAIN_NAME = re.compile(r"[\w][\w .:/-]{0,199}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_NO_SUCH_TOOL = re.compile(
    r"(?i)(?:no such|unknown|invalid|not an? (?:valid|known|available)) (?:tool|function)"
    r"|\b(?:tool|function) (?:\S+ )?(?:not found|does not exist|is not available)"
)
_LEAST_STEPS = 50
_NAMES = ("id", "address")
"""The kinds of value that an agent should be given, and never make up."""


@dataclass
class SeenTool:
    name: str
    calls: int = 0
    real: bool = False
    """Whether it was defined or ever ran, even to fail. A model can make up a name."""
    description: str = ""
    arguments: Counter[str] = field(default_factory=Counter)


@dataclass
class Traffic:
    """What a guards file needs to know of the traffic."""

    sessions: int = 0
    most_steps: int = 0
    seen: dict[str, SeenTool] = field(default_factory=dict)
    values: Survey = field(default_factory=Survey)

    @property
    def tools(self) -> list[SeenTool]:
        """The real tools. A name such as `*` would be read as a pattern, and allow all others."""
        named = (self.seen[name] for name in sorted(self.seen) if _PLAIN_NAME.fullmatch(name))
        return [tool for tool in named if tool.real]

    def add(self, trace: Trace) -> None:
        self.sessions += 1
        self.most_steps = max(self.most_steps, sum(r.kind == "tool_call" for r in trace.records))
        self.values.add(session := RecordedSession(trace))
        for record in trace.records:
            if record.kind not in ("tool_definition", "tool_call", "tool_result"):
                continue
            tool = self.seen.setdefault(record.name or "", SeenTool(record.name or ""))
            if record.kind == "tool_definition":
                tool.real = True
                tool.description = as_text(record.payload.get("description", ""))
            elif record.kind == "tool_result":
                # Where a session lists its tools, one that is not among them was made up.
                may_exist = not session.definitions and not _NO_SUCH_TOOL.search(
                    as_text(record.payload)
                )
                tool.real |= record.outcome == "ok" or may_exist
            else:
                tool.calls += 1
                if isinstance(arguments := record.arguments, dict):
                    tool.arguments.update(filter(_IDENTIFIER.fullmatch, arguments))


def survey(traces: Iterable[Trace]) -> Traffic:
    found = Traffic()
    for trace in traces:
        found.add(trace)
    return found


def starter_guards(found: Traffic) -> str:
    """A commented guards file that loads as it is. Nothing from a trace can act as YAML in it."""
    tools, effects = found.tools, found.values.completed(Effects())
    settings = {tool.name: tool_settings(tool.name, effects) for tool in tools}
    # A tool that runs commands or queries has an effect for each call.
    groups = {
        name: "each" if "kinds" in each else each["effect"] for name, each in settings.items()
    }
    offers = offered(Knowledge(Profile(), {}, effects, found.values))
    fitted = [entry for entry in offers if entry["tools"][0] in settings and "shell" not in entry]
    run = {name: each.get("kinds", {}) for name, each in settings.items()}
    ids = [
        (count, tool.name, name)
        for tool in tools
        for name, count in tool.arguments.items()
        if groups[tool.name] != "read"
        and effects.kinds.known.get(tool.name, {}).get(name) in _NAMES
    ]
    _, example, argument = max(ids, default=(0, "refund", "order_id"))
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"scalar": _scalar, "comment": _comment, "counted": counted}
    template = files(__package__).joinpath("starter.yaml.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        found=found,
        tools=tools,
        settings=settings,
        groups=groups,
        per_call=[name for name, kinds in run.items() if kinds],
        queries=[name for name, kinds in run.items() if "sql" in kinds.values()],
        active=[
            _harms_wait(name, kinds) for name, kinds in run.items() if "shell" in kinds.values()
        ],
        fitted=fitted,
        left_out=sorted(found.seen.keys() - {tool.name for tool in tools}),
        steps=max(2 * found.most_steps, _LEAST_STEPS),
        example=example,
        argument=argument,
    )


def _harms_wait(tool: str, kinds: dict[str, str]) -> dict[str, Any]:
    """A verifier that leaves every harm to a person, even one that the recorded commands did."""
    args = [name for name, kind in kinds.items() if kind == "shell"]
    options = {"args": args, "harms": list(get_args(Harm)), "unknown": "escalate"}
    return {"name": f"{tool}-shell", "tools": [tool], "escalate": True, "shell": options}


def _scalar(value: Any) -> str:
    """A value on one line, which stays one value whatever it holds."""
    text = yaml.dump(
        [value],
        Dumper=_OneLine,
        default_flow_style=True,
        sort_keys=False,
        width=2**30,
        allow_unicode=True,
    )
    return text.strip()[1:-1]


class _OneLine(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_OneLine.add_representer(str, _OneLine.represent_str)


def _comment(text: str) -> str:
    return "".join(filter(str.isprintable, one_line(text, 70)))
