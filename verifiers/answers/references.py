"""Reads the links, citations, ids and names in a text."""

import re
import unicodedata
from typing import NamedTuple
from urllib.parse import unquote

_LINK = re.compile(
    r"(?i)(?:\bhttps?://|\bwww\.)(?:[^\s<>\"'`()\[\]\0]|\([^\s()]{0,80}\))++"
    r"|(?<![\w@./-])(?:[a-z\d-]++\.){1,6}(?-i:com|org|net|edu|gov|io|ai|info|example|test|co\.uk)"
    r"(?![\w@-]|\.\w)(?:/[^\s<>\"'`()\[\]\0]*+)?"
)
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+|\b10\.\d{4,9}/[^\s\"<>\])]+")
_BRACKETS = re.compile(
    r"\[\^?(?P<square>[^\[\]\n]{1,120})\]|【(?P<wide>[^】\n]{1,120})】"
    r"|\((?i:sources?|ref|see):\s(?P<named>[^()\n]{1,120})\)"
)
_LABEL_PREFIX = re.compile(r"(?i)^(?:sources?|refs?|cite|see)(?::\s*|\s+)")
_LABEL = re.compile(r"(?:[A-Za-z]{1,12} )?[\w#:./†-]*\d[\w#:./†-]*|[\w/-]+\.[a-z]{2,4}")
_AUTHOR_YEAR = re.compile(
    r"\b(?P<author>[A-Z][^\W\d]{1,30})(?: et al\.?,? \(?(?P<late>(?:19|20)\d\d)\)?"
    r"|(?<=[a-z])(?: (?:and|&) [A-Z]\w+)?, (?P<year>(?:19|20)\d\d)(?=[);]))"
)
_BARE_LABEL = re.compile(r"(?i)(?<![\w\[/-])(?:doc|source|ref)[-_]\d{1,3}(?![\w-])")
VERSION = re.compile(r"(?<![\d.])(?!\d{1,3}(?:\.\d{3})+(?!\d))\d{1,5}(?:\.\d{1,5}){2,3}(?!\.?\d)")
_TOKEN = re.compile(r"(?<![\w$€£¥₹])(?<!\d[.,])[^\W_]++(?:[_-][^\W_]++)*+(?![.,]\d)")
_MEASURE = re.compile(
    r"(?:\d+(?:[^\W\d_]+|[x-]\d+[a-z]*)?(?:-[^\W\d_]+)*-?)+|\d+[a-zA-Z]{1,3}\d+[a-zA-Z]{1,3}"
    r"|(?i:mid|top|pre|post|sub|under|over|late|early|usd|eur|gbp)-?\d+\w?"
)
_CAPITALISED = re.compile(r"(?<![\w'\u2019-])[^\W\d_a-z][^\W\d_]{2,}+(?!\w)")
_BEFORE_A_NAME = re.compile(r"(?:[^\W_][,;]?|\0) [(\"“]?$")


class Reference(NamedTuple):
    start: int
    end: int
    key: str
    """One spelling for all the ways to write it."""


def squashed(text: str) -> str:
    """Letters and digits alone, without case or accents: DOC-7 and doc_7 are the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def links(text: str) -> list[Reference]:
    """Links, with a key that leaves out the scheme, `www.`, the fragment and a last slash."""
    found = []
    for match in _LINK.finditer(text):
        written = match[0].rstrip(".,;:!?*_")
        plain = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", written).partition("#")[0]
        host, slash, path = unquote(plain).rstrip("/").partition("/")
        found.append(
            Reference(match.start(), match.start() + len(written), host.lower() + slash + path)
        )
    return found


def addresses(text: str) -> list[Reference]:
    """Email addresses and DOIs, in which every sign counts."""
    written = ((match.start(), match[0].rstrip(".,;")) for match in _ADDRESS.finditer(text))
    return [Reference(start, start + len(each), each.casefold()) for start, each in written]


def citations(text: str) -> list[Reference]:
    """Each label in [doc-7], [1, 2], [^3], 【4】 or (source: a.pdf), and each Li et al., 2020."""
    found = []
    for match in _BRACKETS.finditer(text):
        group = match.lastgroup or ""
        is_link_text = text.startswith("(", match.end())
        is_subscript = re.search(r"[a-z_]$", text[max(match.start() - 1, 0) : match.start()])
        if is_link_text or (is_subscript and match[group] == "0"):
            continue
        for part in re.finditer(r"[^,;\s][^,;]*", match[group]):
            label = _LABEL_PREFIX.sub("", part[0].rstrip())
            end = match.start(group) + part.start() + len(part[0].rstrip())
            if _LABEL.fullmatch(label) and not re.fullmatch(r"\d+\.\d+|pp?\. ?\d.*", label):
                found.append(Reference(end - len(label), end, label.partition("†")[0]))
    bracketed = {each.start for each in found}
    bare = (match for match in _BARE_LABEL.finditer(text) if match.start() not in bracketed)
    found += [Reference(*match.span(), match[0]) for match in bare]
    for match in _AUTHOR_YEAR.finditer(text):
        if match["late"] or text.endswith(("(", "; "), 0, match.start()):
            year = match["late"] or match["year"]
            found.append(Reference(*match.span(), f"{match['author']}, {year}"))
    return found


def ids(text: str) -> list[Reference]:
    """Codes of letters and digits, such as W2378156, and versions. 128GB is a quantity."""
    found = [Reference(*match.span(), match[0]) for match in VERSION.finditer(text)]
    for match in _TOKEN.finditer(text):
        token = match[0]
        mixed = re.search(r"\d", token) and re.search(r"[^\W\d_]", token, re.ASCII)
        long_number = token.isdigit() and (len(token) > 12 or (len(token) > 4 and token[0] == "0"))
        if long_number or (mixed and (len(token) > 80 or not _MEASURE.fullmatch(token))):
            found.append(Reference(*match.span(), squashed(token)))
    return found


def names(text: str) -> list[Reference]:
    """Capitalised words inside a sentence. Headings, labels and first words are left out."""
    found = []
    for line in re.finditer(r".+", text):
        if line[0].lstrip().startswith("#") or line[0].istitle():
            continue
        for match in _CAPITALISED.finditer(text, *line.span()):
            inside = _BEFORE_A_NAME.search(
                text, max(match.start() - 4, line.start()), match.start()
            )
            is_label = text.startswith((":", "**:"), match.end())
            if inside and match[0][0].isupper() and not match[0].isupper() and not is_label:
                found.append(Reference(*match.span(), squashed(match[0])))
    return found
