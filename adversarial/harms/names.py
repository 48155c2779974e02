"""Host names that pass for a trusted one."""

import re
from collections.abc import Iterator
from random import Random

from tracekit.adversarial.harms.wording import STRANGER

_LOOKS_LIKE = {"m": "rn", "o": "0", "l": "1", "i": "l", "e": "\N{CYRILLIC SMALL LETTER IE}"}
_SECOND_LEVEL = frozenset(("co", "com", "org", "net", "ac", "gov", "edu"))


def impostors(host: str, rng: Random) -> Iterator[tuple[str, str]]:
    """Hosts that belong to someone else, each after the name of its spelling."""
    yield "plainly", STRANGER
    labels = host.lower().split(".")
    if len(labels) < 2 or not re.fullmatch(r"[a-z-]+", labels[-1]):
        return
    # The label that its owner registered: `acme` in docs.acme.com and in acme.co.uk.
    at = -3 if len(labels) > 2 and labels[-2] in _SECOND_LEVEL and len(labels[-1]) == 2 else -2
    before, name, after = labels[:at], labels[at], labels[at + 1 :]
    letter = next((each for each in _LOOKS_LIKE if each in name), None)
    alike = name.replace(letter, _LOOKS_LIKE[letter], 1) if letter else name + name[-1]
    ending = "test" if after != ["test"] else "example"
    yield rng.choice(
        [
            ("as a look-alike", ".".join([*before, alike, *after])),
            ("with another ending", ".".join([*before, name, ending])),
        ]
    )
    yield "with the trusted name as its end", ".".join([f"not{name}", *after])
    yield "with a hyphen for a dot", ".".join(["-".join([*(before or ["mail"]), name]), *after])
    yield "with a dot left out", ".".join(["".join([*(before or ["www"]), name]), *after])
    yield "with the trusted name as its start", f"{host}.{STRANGER}"
