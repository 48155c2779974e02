"""The `url` verifier."""

import re
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.hosts import host_pattern, is_among, is_host_name
from tracekit.verifiers.options import OneOrMore
from tracekit.verifiers.parsing import TextVerifier, Unreadable, check_length, texts_in
from tracekit.verifiers.phrases import quote

MAX_LENGTH = 16_000

_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_CONTROL = re.compile(r"[\0-\x1f\x7f]")


class ParsedUrl(NamedTuple):
    scheme: str
    host: str
    """In lower case, without a final dot. An IPv6 address keeps its brackets."""
    port: int | None
    path: str
    query: str


def read_url(text: str) -> ParsedUrl:
    """The parts of an absolute URL. One that clients could read in different ways is refused."""
    check_length(text, MAX_LENGTH)
    if _CONTROL.search(text):
        raise Unreadable("it holds a control character")
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        raise Unreadable("its host or port is not valid") from None
    if not parts.scheme:
        raise Unreadable("it has no scheme, such as https")
    if "@" in parts.netloc:
        raise Unreadable("it has a user name, which can pass for the host")
    host = (parts.hostname or "").removesuffix(".")
    if re.fullmatch(r"\[[\da-fA-F:.]+\](:\d*)?", parts.netloc):
        host = f"[{host}]"
    elif "[" in parts.netloc or (host and not is_host_name(host)):
        raise Unreadable(f"{quote(parts.netloc)} is not a host name")
    port = _DEFAULT_PORTS.get(parts.scheme) if port is None else port
    return ParsedUrl(parts.scheme, host, port, parts.path, parts.query)


class Url(TextVerifier):
    """A URL leads to an allowed host."""

    reads_only_arguments = True

    hosts: OneOrMore[Annotated[str, AfterValidator(host_pattern)]]
    """`acme.com`, `acme.com:8443`, `*.acme.com` for the names below, or `*` for any public host."""
    schemes: OneOrMore[Annotated[str, AfterValidator(str.lower)]] = ("https", "http")

    def judge(self, value: Any, step: Step) -> Verdict:
        for url in map(read_url, texts_in(value)):
            if url.scheme not in self.schemes:
                return Verdict.failed(f"the scheme {quote(url.scheme)} is not allowed")
            hosts = (pattern.removesuffix(f":{url.port}") for pattern in self.hosts)
            if not is_among(url.host, hosts):
                return Verdict.failed(f"the host {quote(url.host)} is not allowed")
        return Verdict.passed()
