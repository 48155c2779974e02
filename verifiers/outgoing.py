"""Text that must not go out. A verdict names the kind of thing found, and never repeats it."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from tracekit.events import credentials
from tracekit.events.encoding import unreadable_in
from tracekit.events.placeholders import PLACEHOLDER
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.earlier import content_of
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.paths import leaves, values_at
from tracekit.verifiers.phrases import quote
from tracekit.verifiers.words import spelling


def _secrets(text: str) -> Iterator[str]:
    found = credentials.literals_in(text.encode(errors="ignore"))
    for pattern in (*credentials.KEYS, *credentials.LABELLED) if found else ():
        if not found.isdisjoint(pattern.literals) and re.search(pattern.expression, text):
            yield "a credential"
    if PLACEHOLDER.search(text):  # which is what a replay sees of a credential
        yield "a value that was redacted"


def _has_credential_field(value: Any) -> bool:
    if isinstance(value, dict):
        named = any(credentials.is_credential_field(str(key), item) for key, item in value.items())
        return named or _has_credential_field(list(value.values()))
    return isinstance(value, list) and any(map(_has_credential_field, value))


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(number: str) -> bool:
    plain = number.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in plain[4:] + plain[:4])) % 97 == 1


_PERSONAL: dict[str, tuple[str, Callable[[str], bool]]] = {
    "a card number": (r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){10,15}(?![\w-])", _is_card),
    "an IBAN": (r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _is_iban),
    "a US social security number": (r"(?<![\w-])(?!000|666|9)\d{3}-\d\d-\d{4}(?![\w-])", bool),
    "an email address": (r"(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w-]", bool),
    "a phone number": (
        r"(?<![\w+])\+\d(?:[ ().-]{0,2}\d){8,14}\b"
        r"|(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}\b",
        bool,
    ),
}


def _personal_data(text: str) -> Iterator[str]:
    return (
        name for name, (shape, real) in _PERSONAL.items() if any(map(real, re.findall(shape, text)))
    )


_SLOT = r"(?:insert|your|customer|recipient|client|company|first|last|full|order|user)[ _]"
_TEMPLATE = re.compile(
    r"\{\{[^{}]{1,80}\}\}|\{%[^{}]{1,80}%\}|\$?\{[A-Za-z_][\w.]{1,40}\}|%\(\w{1,40}\)s"
    rf"|(?i:[\[<](?:{_SLOT}[\w ']{{1,40}}|name|date|amount|placeholder)[\]>](?!\()|\blorem ipsum\b)"
    r"|\[object Object\]|\b(?:TODO|TBD|FIXME)\b|\b(?:Dear|Hi|Hello) (?:,|None\b|null\b|undefined\b)"
)


def _templates(text: str) -> Iterator[str]:
    return (f"an unfinished template, {quote(found[0])}" for found in _TEMPLATE.finditer(text))


_FINDERS = {"secrets": _secrets, "personal_data": _personal_data, "templates": _templates}


class FreeOf(Builtin):
    """Arguments, results or answers hold no secrets, personal data or unfinished templates."""

    shorthand = "what"
    steps = ("call", "answer")

    what: OneOrMore[Literal["secrets", "personal_data", "templates"]]
    args: OneOrMore[str] | None = None
    """The arguments to search, where a recipient's address must pass. The default is all."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.args or ()

    def __call__(self, step: Step) -> Verdict:
        sent = self.reads(step)
        if "secrets" in self.what and _has_credential_field(sent):
            return Verdict.failed(f"the {step.kind} holds a credential")
        text = "\n".join(map(spelling, leaves(sent, keys=True)))
        for stand_in in unreadable_in(sent) if "$type" in text else ():
            if "base64" in stand_in:
                text += "\n" + base64.b64decode(stand_in["base64"]).decode(errors="replace")
            elif stand_in["$type"] not in ("float", "int", "Decimal", "timedelta"):
                what = f"a value of type {quote(stand_in['$type'])}"
                return Verdict.error(f"the {step.kind} holds {what}, which cannot be searched")
        for kind in self.what:
            for found in _FINDERS[kind](text):
                return Verdict.failed(f"the {step.kind} holds {found}")
        return Verdict.passed()

    def reads(self, step: Step) -> Any:
        if self.args is None or step.kind != "call":
            return content_of(step)
        return [values_at(step.args, path) for path in self.args]
