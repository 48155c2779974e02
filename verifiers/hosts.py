"""Host names, and lists of those that are allowed."""

import ipaddress
import re
from collections.abc import Iterable

_NAME = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}")
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".localdomain")


def is_host_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def host_pattern(given: str) -> str:
    """An entry of a list of hosts or domains, checked and in lower case."""
    pattern = given.lower().removesuffix(".")
    name = re.sub(r"^\*\.|:\d+$", "", pattern)
    if pattern != "*" and not is_host_name(name) and not re.fullmatch(r"\[[\da-f:.]+\]", name):
        raise ValueError(f'"{given}" is not a name such as acme.com or *.acme.com')
    return pattern


def is_among(host: str, patterns: Iterable[str]) -> bool:
    """`*.acme.com` stands for every name below acme.com, and `*` for any public host."""
    return any(
        is_public(host)
        if pattern == "*"
        else host.endswith(pattern[1:])
        if pattern.startswith("*.")
        else host == pattern
        for pattern in patterns
    )


def is_public(host: str) -> bool:
    """Whether a host is on the internet, to go by its spelling. No name is looked up."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        # Clients read 0x7f.1 and 2130706433 as addresses, and map other scripts' digits to ours.
        ends_in_word = re.fullmatch(r".+\.[a-z][a-z\d-]*", host) and host.isascii()
        return bool(ends_in_word) and not host.endswith(_LOCAL_SUFFIXES)
    return (getattr(address, "ipv4_mapped", None) or address).is_global
