"""What a word holds beside plain text: wildcards, the home folder, and parts that are not known.

Each is one Unicode noncharacter inside an ordinary string, so it survives being joined, piped,
written to a file and parsed again. A command that holds such a character itself is refused.
"""

import re
from fnmatch import fnmatchcase

UNKNOWN = "\ufdd0"
"""Text that is known only when the command runs."""
SPREAD = "\ufdd1"
"""Follows `UNKNOWN` where that may turn into several words."""
DOWNLOADED = "\ufdd2"
"""Follows `UNKNOWN` where that comes from the network."""
HOME, START = "\ufdd3", "\ufdd4"
"""The home folder, and the folder in which the command starts."""
STAR, ANY, BRACKET = "\ufdd5", "\ufdd6", "\ufdd7"
"""Unquoted `*`, `?` and `[`. `STAR` also stands for a name or number that a program makes up."""
OPEN, COMMA, CLOSE, TILDE, SPLIT = "\ufdd8", "\ufdd9", "\ufdda", "\ufddb", "\ufddc"
"""Unquoted `{`, `,`, `}` and `~`, and a break between words. Expansion leaves none of these."""

UNKNOWN_WORDS = UNKNOWN + SPREAD
DOWNLOAD = UNKNOWN + DOWNLOADED

RESERVED = re.compile("[\0\ufdd0-\ufddc]")
UNQUOTED = str.maketrans("*?[{,}~", STAR + ANY + BRACKET + OPEN + COMMA + CLOSE + TILDE)
WILDCARDS = str.maketrans("*?[", STAR + ANY + BRACKET)
NO_WILDCARDS = str.maketrans(STAR + ANY + BRACKET, "*?[")

_WILDCARD = re.compile(f"[{STAR}{ANY}]|{BRACKET}.+]")
_SHOWN = NO_WILDCARDS | str.maketrans(
    {UNKNOWN: "…", SPREAD: "", DOWNLOADED: "", HOME: "~", START: "."}
)
_AS_GLOB = NO_WILDCARDS | str.maketrans(
    {UNKNOWN: "*", SPREAD: "", DOWNLOADED: "", "*": "[*]", "?": "[?]", "[": "[[]"}
)


def shown(word: str) -> str:
    """A word for people to read, with `…` for what is not known."""
    return word if word.isascii() else word.translate(_SHOWN)


def has_wildcard(word: str) -> bool:
    return not word.isascii() and _WILDCARD.search(word) is not None


def is_certain(word: str) -> bool:
    """Whether the program gets exactly this word."""
    return word.isascii() or not (UNKNOWN in word or has_wildcard(word))


def could_be(word: str, text: str) -> bool:
    """Whether a word may turn out to be this text."""
    if is_certain(word):
        return word == text
    if SPREAD in word or ":]" in word:  # fnmatch has no classes such as [[:alpha:]]
        return True
    return fnmatchcase(text, word.translate(_AS_GLOB).replace("[^", "[!"))


def unknown_from(*sources: str) -> str:
    """Unknown text that was made from these, and so is a download if one of them is."""
    return DOWNLOAD if any(DOWNLOADED in source for source in sources) else UNKNOWN
