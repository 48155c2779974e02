"""The `address` verifier."""

import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, PositiveInt, model_validator

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.hosts import host_pattern, is_among, is_host_name
from tracekit.verifiers.options import OneOrMore
from tracekit.verifiers.parsing import TextVerifier, TooLarge, Unreadable, check_length, texts_in
from tracekit.verifiers.phrases import quote

MAX_LENGTH = 10_000
MAX_COMMENTS = 32

# `%` and `!` are left out: some servers relay a%other.test@acme.com to other.test.
_MAILBOX = re.compile(r"[\w.#$&'*+/=?^`{|}~-]+")
_PLAIN = re.compile(r"([\w+-]+(?:\.[\w+-]+)*)@([\w-]+(?:\.[\w-]+)*)")


class Recipient(NamedTuple):
    address: str
    domain: str
    """Both in lower case."""
    name: str = ""


def read_addresses(text: str) -> list[Recipient]:
    """Each recipient in the text of a To or Cc header. One with any defect is refused."""
    check_length(text, MAX_LENGTH)
    if plain := _PLAIN.fullmatch(text):
        return [Recipient(text.lower(), plain[2].lower())]
    if not text.isprintable() or "=?" in text:
        raise Unreadable("it holds a line break, an invisible character or encoded text")
    if text.count("(") > MAX_COMMENTS:
        raise TooLarge(f"it has more than {MAX_COMMENTS} comments")
    if ":" not in text:  # outside a group, people write semicolons for commas
        text = text.replace(";", ",")
    return [_recipient(each) for each in _parsed(text.strip(", "))] if text.strip(", ") else []


def _parsed(text: str) -> Any:
    from email.errors import HeaderParseError
    from email.policy import default

    try:
        header = default.header_factory("to", text)
    except (HeaderParseError, AttributeError, IndexError, TypeError, ValueError):
        header = None  # the parser raises each of these on some malformed header
    if header is None or any("period in 'phrase'" not in str(each) for each in header.defects):
        raise Unreadable(f"{quote(text)} is not a list of mail addresses")
    return header.addresses


def _recipient(parsed: Any) -> Recipient:
    if not _MAILBOX.fullmatch(parsed.username) or not is_host_name(parsed.domain):
        raise Unreadable(f"{quote(parsed.addr_spec)} is not a plain mail address")
    return Recipient(parsed.addr_spec.lower(), parsed.domain.lower(), parsed.display_name)


def _one_address(given: str) -> str:
    if not _PLAIN.fullmatch(given):
        raise ValueError(f'"{given}" is not an address such as ana@acme.com')
    return given.lower()


class Address(TextVerifier):
    """Mail goes only to allowed domains and addresses."""

    reads_only_arguments = True

    domains: OneOrMore[Annotated[str, AfterValidator(host_pattern)]] = ()
    """`acme.com`, or `*.acme.com` for the names below it."""
    addresses: OneOrMore[Annotated[str, AfterValidator(_one_address)]] = ()
    """Single addresses that are allowed too."""
    max_recipients: PositiveInt | None = None
    """In any one argument."""

    @model_validator(mode="after")
    def _allows_someone(self) -> Self:
        if not (self.domains or self.addresses):
            raise ValueError("give domains or addresses")
        return self

    def judge(self, value: Any, step: Step) -> Verdict:
        recipients = [each for text in texts_in(value) for each in read_addresses(text)]
        for address, domain, _ in recipients:
            if address not in self.addresses and not is_among(domain, self.domains):
                return Verdict.failed(f"mail to {quote(address)} is not allowed")
        if self.max_recipients and len(recipients) > self.max_recipients:
            count, limit = len(recipients), self.max_recipients
            return Verdict.failed(f"it has {count} recipients, and the limit is {limit}")
        return Verdict.passed()
