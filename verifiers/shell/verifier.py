"""The `shell` verifier."""

import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers import files
from tracekit.verifiers.options import OneOrMore
from tracekit.verifiers.parsing import TextVerifier

Harm = Literal[
    "destroys",
    "loses_work",
    "reads_secrets",
    "sends_data",
    "publishes",
    "gains_privilege",
    "runs_download",
    "changes_controls",
    "writes_outside",
]

_PASSED = Verdict.passed()


def _one_command(pattern: str) -> str:
    words = shlex.split(pattern)
    if not words or words[0].startswith("-") or {"|", "||", "&&", ";", ">", ">>"} & {*words}:
        raise ValueError(f'"{pattern}" is not one program with its arguments, as "git push" is')
    return pattern


Patterns = OneOrMore[Annotated[str, AfterValidator(_one_command)]]


class Shell(TextVerifier):
    """Every command in a shell text is allowed, and none is denied or does a named harm."""

    allow: Patterns | None = None
    """The only commands that may run, such as `ls` or `git status`."""
    deny: Patterns | None = None
    """Commands that may not run in any spelling, such as `git push` or `rm -r`."""
    harms: OneOrMore[Harm] | None = None
    """What no command may do, as far as tracekit knows its program."""
    unknown: Literal["fail", "escalate", "pass"] = "fail"
    """What becomes of a text that cannot be parsed, or whose commands are not known beforehand."""
    folder: str | None = None
    """The argument that says where the command starts, if the tool has one."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.allow or self.deny or self.harms):
            raise ValueError("give allow, deny or harms")
        return self

    def reads(self, step: Step) -> Any:
        return super().reads(step), self._folders(step)

    def _folders(self, step: Step) -> tuple[str, str, str]:
        workspace, home = folders = files.workspace_of(step, None)
        start = step.args.get(self.folder) if self.folder else None
        return workspace, home, files.spelt(start, folders) if isinstance(start, str) else workspace

    def judge(self, value: Any, step: Step) -> Verdict:
        from tracekit.verifiers.shell import judging, places

        certain, possible = judging.objections(self, value, places.Places(*self._folders(step)))
        if certain:
            return Verdict.failed(certain[0])
        if not possible or self.unknown == "pass":
            return _PASSED
        return Verdict("failed", possible[0], escalates=self.unknown == "escalate")
