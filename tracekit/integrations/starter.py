"""A guards file to start from, written from the tools that sessions have used."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files

import jinja2
import yaml

from tracekit.adversarial.reading.effects import guess_effect
from tracekit.events.encoding import as_text
from tracekit.events.trace import Trace
from tracekit.text import counted, one_line

_PLAIN_NAME = re.compile(r"[\w][\w .:/-]{0,199}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_LEAST_STEPS = 50


@dataclass
class Tool:
    name: str
    calls: int = 0
    real: bool = False
    """Whether it was defined or ever worked. A model can make up a name."""
    description: str = ""
    arguments: Counter[str] = field(default_factory=Counter)

    @property
    def effect(self) -> str:
        return guess_effect(self.name)


@dataclass
class Survey:
    """What a guards file needs to know of the traffic."""

    sessions: int = 0
    most_steps: int = 0
    seen: dict[str, Tool] = field(default_factory=dict)

    @property
    def tools(self) -> list[Tool]:
        """The real tools. A name such as `*` would be read as a pattern, and allow all others."""
        named = (self.seen[name] for name in sorted(self.seen) if _PLAIN_NAME.fullmatch(name))
        return [tool for tool in named if tool.real]

    def add(self, trace: Trace) -> None:
        self.sessions += 1
        self.most_steps = max(self.most_steps, sum(r.kind == "tool_call" for r in trace.records))
        for record in trace.records:
            if record.kind not in ("tool_definition", "tool_call", "tool_result"):
                continue
            tool = self.seen.setdefault(record.name or "", Tool(record.name or ""))
            if record.kind == "tool_definition":
                tool.real = True
                tool.description = as_text(record.payload.get("description", ""))
            elif record.kind == "tool_result":
                tool.real |= record.outcome == "ok"
            else:
                tool.calls += 1
                if isinstance(arguments := record.payload.get("arguments"), dict):
                    tool.arguments.update(filter(_IDENTIFIER.fullmatch, arguments))


def survey(traces: Iterable[Trace]) -> Survey:
    found = Survey()
    for trace in traces:
        found.add(trace)
    return found


def starter_guards(found: Survey) -> str:
    """A commented guards file that loads as it is. Nothing from a trace can act as YAML in it."""
    tools = found.tools
    writes = [tool for tool in tools if tool.effect != "read" and tool.arguments]
    example = max(writes, key=lambda tool: tool.calls, default=None)
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"scalar": _scalar, "comment": _comment, "counted": counted}
    template = files(__package__).joinpath("starter.yaml.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        found=found,
        tools=tools,
        left_out=sorted(found.seen.keys() - {tool.name for tool in tools}),
        steps=max(2 * found.most_steps, _LEAST_STEPS),
        example=example.name if example else "refund",
        argument=example.arguments.most_common(1)[0][0] if example else "order_id",
    )


def _scalar(name: str) -> str:
    return yaml.safe_dump([name], default_flow_style=True, width=2**16).strip()[1:-1]


def _comment(text: str) -> str:
    return "".join(filter(str.isprintable, one_line(text, 70)))
