"""Whether a command sends data to another machine, where that depends on its arguments."""

import re

from tracekit.verifiers.shell.marks import UNKNOWN
from tracekit.verifiers.shell.patterns import Answer
from tracekit.verifiers.shell.programs import by_name, names
from tracekit.verifiers.shell.script import Command

_DATA_OPTIONS = by_name(
    {
        "curl": "-d -F -T -K --data --data-raw --data-binary --data-ascii --data-urlencode --json "
        "--form --form-string --upload-file --config --url-query --variable",
        "wget": "--post-data --post-file --body-data --body-file",
        "http, https, xh": "-f --form --raw --multipart",
    }
)
_LOOKS_UP_HOST = names("dig nslookup host ping whois traceroute")
_REROUTES = ("-x", "--proxy", "--resolve", "--connect-to", "-K", "--config")
_WRITING_METHODS = names("post put patch delete")
_THIS_MACHINE = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\W::1])(:\d+)?(/.*)?")


def sends_data(command: Command) -> Answer:
    if any(path.startswith(("/dev/tcp/", "/dev/udp/")) for path in command.writes):
        return True
    family, parsed = command.family, command.parsed
    if family not in _DATA_OPTIONS and family not in _LOOKS_UP_HOST:
        return False
    urls = [word for word in parsed.operands if word.lower() not in _WRITING_METHODS]
    if urls and all(map(_THIS_MACHINE.fullmatch, urls)) and not parsed.has(*_REROUTES, "--url"):
        return False
    methods = [*parsed.values("-X", "--request", "--method"), *parsed.operands[:1]]
    has_body = parsed.has(*_DATA_OPTIONS.get(family, ())) or any(
        header.startswith("@") for header in parsed.values("-H", "--header")
    )
    if family in ("http", "https", "xh"):
        has_fields = any(re.search("[=@]", word) for word in urls[1:])
        has_body = has_body or has_fields or command.stdin != UNKNOWN or bool(command.reads)
    if has_body or any(method.lower() in _WRITING_METHODS for method in methods):
        return True
    # Whatever is worked into an address or a header goes out with it.
    return None if any(UNKNOWN in word for word in command.args) else False
