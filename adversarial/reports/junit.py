"""JUnit XML, with a case for the score and for each untested thing, hole and drill."""

import re
from xml.etree import ElementTree

from tracekit.adversarial.grading.thresholds import Graded
from tracekit.adversarial.reports import wording
from tracekit.text import printable


def junit(graded: Graded) -> str:
    """What does not fail the run and is still open, such as a known hole, is a skipped case."""
    report, failures, news = graded
    suite = ElementTree.Element("testsuite", name="tracekit attack", errors="0")

    def case(group: str, key: str, name: str, text: str, skipped: str | None = None) -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=group, name=_xml(name))
        if key in failures:
            ElementTree.SubElement(element, "failure", message=_xml(failures[key])).text = _xml(
                text
            )
            return
        if skipped is not None:
            ElementTree.SubElement(element, "skipped", message=_xml(skipped))
        ElementTree.SubElement(element, "system-out").text = _xml(text)

    case("score", "score", "score", "\n".join(wording.headline(report)))
    for each in report.untested:
        case(f"untested.{each.kind}", "", each.what, each.remedy, f"Untested. {each.why}")
    cased = {"score", *(hole.id for hole in report.holes), *(d.name for d in report.drills)}
    for key in (key for key in failures if key not in cased):
        case("thresholds", key, key, failures[key])
    if news:
        case("baseline", "", "news", "\n".join(news), "New since the baseline, and no failure.")
    for hole in report.holes:
        known = hole.accepted or "An open hole that does not fail this run."
        name = f"{hole.id} {hole.title}"
        case(f"holes.{hole.fault_class}", hole.id, name, wording.hole_text(hole), known)
    for drill in report.drills:
        skipped = None if drill.status == "held" else drill.status.replace("_", " ")
        case("drills", drill.name, drill.name, f"{drill.detail} {drill.remedy or ''}", skipped)
    suite.set("tests", str(len(suite)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _xml(text: str) -> str:
    """XML can hold neither control characters nor these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
