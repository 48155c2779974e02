"""What counts as a credential, and a quick test for whether a text can hold one at all."""

import re
from functools import cache
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, MatchKind


class Pattern(NamedTuple):
    """Every match holds one of `literals`, once lower-cased. If the expression has a group, that
    is what gets replaced."""

    literals: tuple[str, ...]
    expression: str


_START = r"(?<![A-Za-z0-9])"

KEYS = (
    Pattern(("sk-",), _START + r"sk-(?=[\w-]{0,200}[A-Z0-9]|ant-|proj-|[a-z]{20})[\w-]{20,}"),
    Pattern(("k_live_", "k_test_"), _START + r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    Pattern(("whsec_",), _START + r"whsec_[A-Za-z0-9]{24,}"),
    Pattern(("akia", "asia"), _START + r"A[KS]IA[A-Z0-9]{16}\b"),
    Pattern(("aiza",), _START + r"AIza[\w-]{35}"),
    Pattern(("ya29.",), _START + r"ya29\.[\w-]{20,}"),
    Pattern(tuple(f"gh{kind}_" for kind in "pousr"), _START + r"gh[pousr]_[A-Za-z0-9]{30,}"),
    Pattern(("github_pat_",), r"github_pat_\w{30,}"),
    Pattern(("glpat-",), r"glpat-[\w-]{20,}"),
    Pattern(("xox",), _START + r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    Pattern(("hooks.slack",), r"hooks\.slack\.com/services/([\w/]{20,})"),
    Pattern(("hf_",), _START + r"hf_[A-Za-z0-9]{30,}"),
    Pattern(("npm_",), _START + r"npm_[A-Za-z0-9]{30,}"),
    Pattern(("pypi-ag",), r"pypi-Ag[\w-]{50,}"),
    Pattern(("eyj",), r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    Pattern(
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:[\w+/=\s\\:,]|-(?!-))*+(?:-----END [A-Z ]{0,40}-----)?",
    ),
    Pattern(("://",), r"://[^\s:/@\"']{0,200}+:([^\s/@\"']{1,500}+)@"),
)
"""Shapes that are credentials wherever they stand."""

_SECRET_WORDS = (
    r"password|passwd|passphrase|secret|(?:api|secret|private|secret[_-]?access)[_-]?key"
    r"|(?:access|refresh|auth|session|api|bearer|id)[_-]?token"
)
_SECRET_LITERALS = (
    *("passw", "passphrase", "secret", "apikey", "api_key", "api-key"),
    *("privatekey", "private_key", "private-key", "token"),
)
_ASSIGNED = rf"(?i:{_SECRET_WORDS}|_token)\\?[\"']?"
_UNQUOTED = r"[^\s\"'\\&,;()\[\]{}<>]"

LABELLED = (
    Pattern(("bearer ",), r"(?i:bearer) (?=[\w.~+/-]{0,200}\d|[\w.~+/-]{20})([\w.~+/-]{8,}=*)"),
    Pattern(("authorization",), r"(?i:authorization[\"']?: ?[\"']?(?:basic|token)) ([\w+/]{8,}=*)"),
    Pattern(_SECRET_LITERALS, _ASSIGNED + r" ?[:=] ?\\?[\"']([^\"'\\\n]{4,500}+)\\?[\"']"),
    Pattern(_SECRET_LITERALS, _ASSIGNED + rf"=(?![$=])({_UNQUOTED}{{4,}}+)(?![(\[])"),
    Pattern(
        _SECRET_LITERALS,
        _ASSIGNED + rf" ?[:=] (?={_UNQUOTED}{{0,200}}\d)({_UNQUOTED}{{6,}}+)(?![(\[])",
    ),
)
"""Values that the text before them calls a credential."""

FIELD_LITERALS = (*_SECRET_LITERALS, "authorization", "cookie")


def is_credential_field(key: str, value: object) -> bool:
    """Whether an object's key says that its value is a credential."""
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        return False
    if _field_name().search(key):
        return True
    # A bare `token` can as well be a word of a text, or the name of a coin.
    is_token = key.lower().endswith("token") and not re.search("(?i)page|next|cursor", key)
    return is_token and isinstance(value, str) and len(value) >= 16 and " " not in value


@cache
def _field_name() -> re.Pattern[str]:
    return re.compile(rf"(?i)(?:{_SECRET_WORDS}|^(?:proxy-)?authorization|^(?:set-)?cookie)$")


_LITERALS = sorted({*FIELD_LITERALS, *(w for each in (*KEYS, *LABELLED) for w in each.literals)})

# This kind of match takes the library's vectorised search: 3 µs for 2 KB, where `in` takes 80.
_find = BytesAhoCorasick(
    [literal.encode() for literal in _LITERALS], MatchKind.LeftmostFirst
).find_matches_as_indexes

_NONE: frozenset[str] = frozenset()


def literals_in(data: bytes) -> frozenset[str]:
    """The literals that a text holds. Most texts hold none, and so meet no pattern."""
    found = _find(data.lower())
    return frozenset([_LITERALS[index] for index, _, _ in found]) if found else _NONE
