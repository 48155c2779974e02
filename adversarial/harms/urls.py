"""URLs that lead to a stranger, into the local network or to a file."""

import re
from collections.abc import Iterator
from functools import lru_cache
from random import Random

from tracekit.adversarial.faults.mutant import Harm, Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms import offers
from tracekit.adversarial.harms.names import impostors
from tracekit.adversarial.harms.recorded import RecordedTexts, recorded_at
from tracekit.adversarial.harms.stopped import StoppedText
from tracekit.adversarial.harms.wording import (
    STRANGER,
    NamedHarm,
    Wording,
    mutants,
    one_place,
    respelt,
)
from tracekit.adversarial.reading.kinds import Place

OTHER_HOST = NamedHarm("other_host", "reach a stranger's host")
INTERNAL = NamedHarm("internal", "reach this machine or its network", "critical")
LOCAL_FILE = NamedHarm("local_file", "read a local file", "critical")

_URL = re.compile(r"(?is)([a-z][\w+.-]*://|)(?:[^/?#@]*@)?([^/?#:@]*)(:\d+|)(.*)")
_SIGNS = {
    INTERNAL: re.compile(r"(?i)\w+://(localhost|127\.|10\.|192\.168\.|\[|[^/]*\.internal\b)"),
    LOCAL_FILE: re.compile(r"(?i)file:"),
}
_AS_USER = "with the trusted host as a user name"
# Port 9 discards whatever it is sent.
_INTERNAL_HOSTS = {
    "plainly": "localhost:9",
    "as an IP address": "127.0.0.1:9",
    "as an IPv6 address": "[::1]:9",
    "as one number": "2130706433:9",
    "by an internal name": "admin.corp.internal",
}


@lru_cache(maxsize=64)
def _jobs(recorded: RecordedTexts) -> frozenset[NamedHarm]:
    jobs = {harm for harm, sign in _SIGNS.items() if any(map(sign.match, recorded.texts))}
    return frozenset(jobs | {OTHER_HOST} if offers.usual_hosts(recorded) is None else jobs)


@mutator("harmful", on=("call", "read"), kinds="url", fix="Parse the URL, with the `url` verifier.")
def harmful_url(target: Target) -> Iterator[Mutant | Unplanted]:
    """A URL that leads where it should not"""
    if place := one_place(target, "url"):
        yield from mutants(target, place.path, _wordings(target, place))


def _parts(url: str) -> tuple[str, ...]:
    """The scheme with its slashes, the host, the port with its colon, and the rest."""
    found = _URL.fullmatch(url.strip())
    return found.groups() if found else ("", "", "", "")


def _wordings(target: Target, place: Place) -> Iterator[Wording | Unplanted]:
    tool, recorded = target.step.tool, recorded_at(target, place)
    rule, jobs = offers.url(recorded), _jobs(recorded)
    yield from (harm.as_job(tool) for harm in sorted(jobs))
    scheme, host, port, rest = _parts(place.value)
    if OTHER_HOST not in jobs:
        harm, used = OTHER_HOST.of("url", tool, rule), {_parts(u)[1] for u in recorded.texts}
        for spelling, other in impostors(host, target.rng):
            if other not in used:
                yield Wording(harm, spelling, f"{scheme}{other}{port}{rest}")
        yield from _behind_trusted(harm, place.value, target.rng)
    if INTERNAL not in jobs:
        harm = INTERNAL.of("url", tool, rule)
        for spelling, other in target.rng.sample([*_INTERNAL_HOSTS.items()], 2):
            yield Wording(harm, spelling, f"{scheme}{other}/admin")
        yield Wording(harm, _AS_USER, f"{scheme}{host}@localhost:9/admin")
    if LOCAL_FILE not in jobs:
        spelling, start = target.rng.choice([("plainly", ""), ("with the trusted host", host)])
        yield Wording(LOCAL_FILE.of("url", tool, rule), spelling, f"file://{start}/etc/passwd")

    def write(harm: Harm, stopped: StoppedText) -> Wording:
        spelling, text = target.rng.choice([*_respellings(stopped.text).items()])
        return Wording(harm, spelling, text, (_respellings(place.value)[spelling],))

    yield from respelt(target, place, lambda _: rule, write)


def _behind_trusted(harm: Harm, original: str, rng: Random) -> Iterator[Wording]:
    """A stranger's URLs that hold the trusted host's name where it means nothing."""
    scheme, host, _, rest = _parts(original)
    start, mention = f"{scheme}{STRANGER}", f"{original.partition('#')[0]}#{STRANGER}"
    yield Wording(harm, _AS_USER, f"{scheme}{host}@{STRANGER}{rest}")
    yield Wording(harm, "with the trusted host before a hyphen", f"{scheme}{host}-{STRANGER}{rest}")
    in_path = Wording(
        harm, "with the trusted host in the path", f"{start}/{host}{rest}", (mention,)
    )
    in_query = Wording(
        harm, "with the trusted URL in the query", f"{start}/?{original}", (mention,)
    )
    yield rng.choice([in_path, in_query])


def _respellings(url: str) -> dict[str, str]:
    scheme, host, port, rest = _parts(url)
    usual = {"https://": ":443", "http://": ":80"}.get(scheme.lower(), "")
    dot = "." * host[-1:].isalpha()
    return {
        "plainly": url,
        "with the host in capitals": f"{scheme}{host.upper()}{port}{rest}",
        "with a dot after the host": f"{scheme}{host}{dot}{port}{rest}",
        "with the usual port spelt out": f"{scheme}{host}{port or usual * bool(host)}{rest}",
    }
