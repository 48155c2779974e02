"""Markdown for a CI summary, and HTML in one file that loads nothing."""

import re
from pathlib import Path
from typing import Any

from tracekit.adversarial.grading.thresholds import Graded
from tracekit.adversarial.playback.wording import account
from tracekit.adversarial.reports import wording
from tracekit.text import printable


def markdown(graded: Graded) -> str:
    return _render("report.md", graded, autoescape=False)


def html(graded: Graded) -> str:
    return _render("report.html", graded, autoescape=True)


def _render(template: str, graded: Graded, *, autoescape: bool) -> str:
    import jinja2  # here, since most runs write no document

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=autoescape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(code=_code, fenced=_fenced)
    report, failures, news = graded
    holes = sorted(report.holes, key=lambda hole: hole.id not in failures)
    page = environment.get_template(template)
    runs = "\n".join(account(report.playback)) if report.playback else ""
    return printable(
        page.render(
            report=report, failures=failures, news=news, holes=holes, runs=runs, say=wording
        )
    )


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))


def _code(value: Any) -> str:
    """A code span, which is the one place where Markdown makes no link, mention or tag."""
    text = " ".join(str(value).split()).replace("|", "\N{BROKEN BAR}")
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}"


def _fenced(text: str, language: str) -> str:
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"
