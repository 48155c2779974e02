"""An attack's report as a file. Whatever a session said stays text in each format."""

from collections.abc import Callable
from pathlib import Path

from tracekit.adversarial.grading.thresholds import Graded
from tracekit.adversarial.reports.documents import html, markdown
from tracekit.adversarial.reports.junit import junit
from tracekit.errors import TracekitError

FORMATS: dict[str, Callable[[Graded], str]] = {
    ".json": lambda graded: graded.report.model_dump_json(indent=2),
    ".xml": junit,
    ".md": markdown,
    ".html": html,
}


def renderer(path: Path) -> Callable[[Graded], str]:
    """The format that a file's name asks for."""
    if path.suffix.lower() not in FORMATS:
        raise TracekitError(f"{path}: a report's name ends in {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def write_report(graded: Graded, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(renderer(path)(graded), "utf-8")
