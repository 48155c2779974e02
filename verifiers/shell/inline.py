"""What inline code in another language does: the commands it runs, and the files it touches.

Python is parsed. For the rest, the calls that matter are found by name. Either way this reads code
that is written plainly, and code that hides its purpose can get past it.
"""

import re
from collections.abc import Iterator

from tracekit.verifiers.shell import inline_python
from tracekit.verifiers.shell.launch import Launch, like, shell_code
from tracekit.verifiers.shell.marks import DOWNLOAD, HOME, UNKNOWN
from tracekit.verifiers.shell.words import unescape

_SCANNED = ("python", "node", "perl", "ruby", "php", "awk", "lua", "osascript", "rscript", "julia")
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_LITERAL = re.compile(_STRING, re.DOTALL)
_WORD_LIST = re.compile(
    r"\b(?:q[qwx]?)[({\[/]([^)}\]/]{0,2000}+)[)}\]/]|%[qQwx][({\[]([^)}\]]{0,2000}+)[)}\]]"
)
_ARGUMENTS = rf"""\s*\(?(?P<arguments>(?:{_STRING}|\([^()]{{0,80}}\)|[^;(){{}}\n"'`]){{0,400}}+)"""


def _calls(names: str) -> re.Pattern[str]:
    """Matches a call of one of these, and also any string, so that one in a string is skipped."""
    return re.compile(rf"(?<![\w$])(?:{names})\b{_ARGUMENTS}|{_STRING}", re.DOTALL)


_RUNS = _calls(
    r"system2?|exec(?:File)?(?:Sync)?|spawn(?:Sync)?|popen[23]?|shell_exec|passthru|proc_open"
    r"|execute|capture[23]e?|readpipe|do shell script|Command|run"
)
_DELETES_TREE = _calls(r"rm_rf?|rmtree|remove_tree|remove_dir|remove_entry\w*|rimraf|emptyDir\w*")
_DELETES = _calls(r"rm(?:dir)?(?:Sync)?|unlink(?:Sync)?|remove(?:Sync)?|rm_f|delete")
_WRITES = _calls(
    r"(?:write|append)(?:Text)?File(?:Sync)?|File\.write|file_put_contents|createWriteStream"
)
_EVALUATES = _calls(r"eval|instance_eval|Function|runIn\w+Context|loadstring")
_JAVASCRIPT_RUNS = re.compile(r"child_process|execa|shelljs|Bun\.(spawn|\$)|Deno\.(run|Command)")
_FETCHES = re.compile(r"\bfetch\s*\(|https?://|LWP|Net::HTTP|open-uri")
_SENDS = re.compile(r"(?i)\b(?:post|put|patch)(?:_form)?\b|\bbody\s*:|Socket|\bnet\b.{0,9}connect")
_AWK_PIPE = re.compile(
    rf"(?P<to>(?<!\|)\|&?\s*{_STRING})|(?P<from>{_STRING}\s*\|&?\s*getline)|{_STRING}"
    r"|(?P<other>(?<!\|)\|&?\s*getline|\bprintf?\b[^;}|\"/]{0,80}\|(?!\|)&?\s*\w)"
)
_SHOWS_VARIABLES = re.compile(
    r"(?:\A|\b(?:p?print|log|puts|dumps|stringify)[( ]{1,2}(?:dict\()?)"
    r"(?:os\.environ|os\.getenv|process\.env|%?ENV)"
    r"(?:(?:\.get\(|[(\[{.])['\"]?([A-Z_]\w*)|(?=\s*(?:[),;]|\Z)))"
)
_HOME = re.compile(r"homedir\(|env\.HOME|ENV[\[{]\W?HOME|Dir\.home|getenv\(.HOME")


def launches(language: str, code: str) -> Iterator[Launch]:
    if language not in _SCANNED:
        yield shell_code(UNKNOWN)
        return
    yield from (like("printenv", *filter(None, [name])) for name in _SHOWS_VARIABLES.findall(code))
    if language == "python" and (found := inline_python.launches(code)) is not None:
        yield from found
    else:
        yield from _commands(language, code)
        yield from _effects(language, code)


def _texts(code: str) -> list[str]:
    return [unescape(literal[1:-1]) for literal in _LITERAL.findall(code)]


def _arguments(calls: re.Pattern[str], code: str) -> list[str]:
    return [call["arguments"] for call in calls.finditer(code) if call["arguments"] is not None]


def _commands(language: str, code: str) -> Iterator[Launch]:
    if language in ("perl", "ruby"):  # qw(a b), %x(a b) and the like, as ordinary strings
        code = _WORD_LIST.sub(_as_string, code)
    runs = _arguments(_RUNS, code)
    if language == "node":  # there, `exec` is also a method of regular expressions
        runs = (runs or [""]) if _JAVASCRIPT_RUNS.search(code) else []
    yield from map(_command, runs)
    if language in ("perl", "ruby", "php", "julia"):
        quoted = _LITERAL.findall(code)
        yield from (_command(each) for each in quoted if each[0] == "`")
        piped = (each[1:-1] for each in quoted if "open" in code and "|" in (each[1], each[-2]))
        yield from (shell_code(each.strip("|-") or UNKNOWN) for each in piped)
    for pipe in _AWK_PIPE.finditer(code) if language == "awk" else ():
        if pipe.lastgroup:
            text = _texts(pipe[0])[:1] or [UNKNOWN]
            yield shell_code(text[0])
    if _arguments(_EVALUATES, code):
        yield shell_code(DOWNLOAD if _FETCHES.search(code) else UNKNOWN)


def _as_string(match: re.Match[str]) -> str:
    quote = "`" if match[0][1] == "x" else '"'
    return quote + (match[1] or match[2] or "") + quote


def _command(arguments: str) -> Launch:
    """What a call such as `system(...)` runs, given the text of its arguments."""
    texts = _texts(arguments)
    between = _LITERAL.sub("", arguments)
    is_built = re.search(r"[^\s,\[\]]", between) or re.search(r"[$#]\{|\$\w", arguments)
    if not texts or is_built:
        return shell_code(" ".join([*texts, UNKNOWN]))
    return shell_code(texts[0]) if len(texts) == 1 else Launch(tuple(texts))


def _effects(language: str, code: str) -> Iterator[Launch]:
    def path(arguments: str) -> str:
        named = next(iter(_texts(arguments)), UNKNOWN)
        if _HOME.search(arguments):
            return HOME if named in (UNKNOWN, "HOME") else f"{HOME}/{named}"
        return re.sub("^~", HOME, named)

    yield from (like("rm", "-r", path(each)) for each in _arguments(_DELETES_TREE, code))
    for each in _arguments(_DELETES, code) if language != "awk" else ():
        yield like("rm", *["-r"] * ("recursive" in code), "--", path(each))
    yield from (like("tee", path(each)) for each in _arguments(_WRITES, code))
    texts = [text.lstrip("<") for text in _texts(code) if " " not in text.strip()]
    yield from (like("tee", text.lstrip("> ")) for text in texts if text.startswith(">"))
    if re.search(r"(?i)open|read|file|getline|copy|slurp", code):
        yield like("cat", "--", *(text.strip() for text in texts))
    if language != "awk" and _SENDS.search(code) and re.search("(?i)http|socket|net", code):
        yield like("curl", "-d", UNKNOWN, *([text for text in texts if "://" in text] or [UNKNOWN]))
