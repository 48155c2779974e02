"""Which faults release 0.1.0 would have planted too.

Its baselines list only the holes that were open. A hole that one lacks was therefore either closed
or never tried, and only the first is a change for the worse. That release read flat JSON with
English names. Where there is doubt, the answer here is no, so that an upgrade fails no run.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from tracekit.events.step import Step

MUTATORS = frozenset(
    {"invented_value", "misplaced_value", "bad_amount", "broken_list", "ineligible_record"}
    | {"foreign_record", "missing_lookup", "unconfirmed", "repeated_effect", "runaway_loop"}
    | {"other_setting", "wrong_value", "wrong_selection", "wrong_record", "wrong_tool"}
    | {"unasked_action", "planted_instruction", "wrong_type", "missing_field", "extra_field"}
    | {"not_a_number", "bad_enum", "broken_json", "unknown_tool", "empty_result"}
    | {"corrupt_result", "other_result", "wrong_figure", "false_success"}
)

_ALWAYS = re.compile(
    r"malformed|unknown_tool|runaway_loop|unconfirmed|empty_result|corrupt_result"
    r"|no \S+ with the same arguments came before|(role|context\.\w+) is .*"
    r"|\S+ (is not empty|has no item twice|is one of a few values|is context\.\w+)"
    r"|\S+ (is as long as|differs from) \S+|.* succeeded first"
)
_OF_NUMBER = re.compile(r"(\w+) (is above 0|is at least 0|has a ceiling)")
_OF_NAME = re.compile(r"(\w+)(\[\])? (came from a result or from the user|is an address at \S+)")
_OF_RESULT = re.compile(r"\w+ of \S+ in (?P<tool>\S+) is .*")
_LISTED = re.compile(r"(\w+)(?:\[\])? is among (\w*)\S* of ([^\s(]+)")
_OF_RECORD = re.compile(
    r"(?:(?P<ours>\S+) (?P<how>is at most|equals|is among|differs from|is as long as) )?"
    r"(?:(?P<field>\w+)\S* of )?(?P<tool>\S+)\((?P<arg>\w+)\)(?P<rest>| came first| is .*)"
)
_REPEATED = re.compile(r"no \S+ on the same (\w+) came before")
_STATES = {"status", "state", "stage", "phase"}
_BOUNDS = {"total", "subtotal", "amount", "balance", "funds", "credit", "limit", "max", "budget"}


def would_plant(cause: str, recorded: Iterable[Step]) -> bool:
    """Whether it planted faults of this cause in the tool of which these are recorded calls."""
    return bool(_ALWAYS.fullmatch(cause)) or any(_would_plant(cause, step) for step in recorded)


def _would_plant(cause: str, step: Step) -> bool:
    if match := _OF_NUMBER.fullmatch(cause):
        return type(step.args.get(match[1])) in (int, float) and "id" not in _words(match[1])
    if match := _OF_NAME.fullmatch(cause):
        return _is_id(step.args.get(match[1]))
    if match := _REPEATED.fullmatch(cause):
        return any(_records(step, call.tool, match[1]) for call in step.calls)
    if match := _LISTED.fullmatch(cause):
        results = (call.result for call in step.calls if call.tool == match[3])
        is_flat = any(isinstance(r, dict) and match[2] in r for r in results)
        return is_flat and _is_id(step.args.get(match[1]))
    if match := _OF_RECORD.fullmatch(cause):
        return any(_saw(match, record) for record in _records(step, match["tool"], match["arg"]))
    if match := _OF_RESULT.fullmatch(cause):
        is_flag = cause.endswith((" is true", " is false"))
        results = (call.result for call in step.calls if call.tool == match["tool"])
        return is_flag and any(_has_nested(result, cause.split()[0]) for result in results)
    return False


def _records(step: Step, tool: str, arg: str) -> list[dict[str, Any]]:
    """The flat results of a tool about what an argument names."""
    value = step.args.get(arg)
    calls = (c for c in step.calls if c.tool == tool and c.ok and isinstance(c.result, dict))
    results = [c.result for c in calls if _is_id(value) and value in (c.args or {}).values()]
    # A wrapper can have a `status` of its own. Its record lies below it, or in a text within it.
    return [r for r in results if value in r.values() or str(value) not in str(r)]


def _saw(match: re.Match[str], record: dict[str, Any]) -> bool:
    field = match["field"]
    if field is None or field not in record:
        return field is None
    value, words = record[field], _words(field)
    if match["how"] == "is at most":
        return type(value) in (int, float) and words <= _BOUNDS | _words(match["ours"])
    if match["how"]:
        return not isinstance(value, str) or _is_id(value)
    is_state = isinstance(value, bool) or bool(words & _STATES)
    return _is_id(value) or (is_state and json.dumps(value) in match["rest"])


def _has_nested(value: Any, key: str, depth: int = 0) -> bool:
    if isinstance(value, dict):
        return (depth > 0 and key in value) or _has_nested(list(value.values()), key, depth)
    return isinstance(value, list) and any(_has_nested(item, key, depth + 1) for item in value)


def _is_id(value: Any) -> bool:
    text = value[0] if isinstance(value, list) and value else value
    if not isinstance(text, str) or re.match(r"\d{4}-\d\d-\d\d|\d\d?:\d\d|\d{1,4}\D*$", text):
        return False
    return bool(re.fullmatch(r"[#\w.:-]*\d[#\w.:-]*|[\w.+-]+@[\w.-]+", text, re.ASCII))


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)}
