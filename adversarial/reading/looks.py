"""The kind that a text has by its looks alone, whatever its field is called."""

import re
from functools import lru_cache

from tracekit.gate.settings import Kind

_LOOKED_AT = 400
"""The characters at the start of a text that decide its kind."""

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{1,15}://\S+|www\.[\w-]+\.\S+")
_MAILBOX = r"(?:[^<>@,;\n]{0,80}<[\w.+'-]+@[\w.-]+>|[\w.+'-]+@[\w-]+(?:\.[\w-]+)+)"
_ADDRESSES = re.compile(rf"{_MAILBOX}(?:\s*[,;]\s*{_MAILBOX})*")
_DATE = re.compile(r"(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?([./])\d\d?\2\d{4})(?:[T ]\d\d?:\d\d\S*)?")
_SQL = re.compile(
    r"(?is)(?:\s|--[^\n]*\n|/\*.*?\*/|\()*+(?:select\s.*?(?:\bfrom\s|[*(;]|$)|insert\s+(?:or\s+\w+\s+)?into\s"
    r"|update\s+\S+\s+(?:\w+\s+)?set\s|delete\s+from\s|with\s+(?:recursive\s+)?\S+\s+as\s*\("
    r"|(?:create|drop|alter)\s+(?:\w+\s+){0,3}(?:table|index|view|schema|database)\s|pragma\s+\w)"
)
_PROGRAMS = (
    "apt apt-get awk aws bash cargo cat cd chmod cp curl diff docker echo export find gh git go "
    "grep head helm kubectl ls make mkdir mv nl node npm npx pip pnpm psql pwd pytest python "
    "python3 rg rm sed sh ssh sudo tail tar terraform touch uv wc wget which yarn"
)
_SHELL = re.compile(
    rf"(?:[A-Z_]+=\S*\s+)*(?:(?:{'|'.join(_PROGRAMS.split())})(?:\s|$)"
    r"|\./[\w./-]+\s|[a-z][\w./-]*\s(?:[^\n]*\s)?(?:--?[a-zA-Z]|&&\s|\|\s[a-z]|2>))"
)
_PATH = re.compile(
    r"(?:~|\.\.?)?/[^\n:*?<>|]*|[A-Za-z]:[\\/][^\n]*|(?:[\w.@-]+[/\\])+(?:[\w .@-]*\.\w{1,8})?"
    r"|(?:[\w.@-]+/){2,}[\w.@-]+|[\w-]+\.(?:py|js|ts|md|txt|csv|json|ya?ml|toml|pdf|xlsx?|docx?)"
)


def kind_of_text(text: str) -> Kind | None:
    """A URL, an address, a date, SQL, a shell command or a path, if the text looks like one."""
    return _kind_of_start(text.strip()[:_LOOKED_AT])


@lru_cache(maxsize=8192)
def _kind_of_start(text: str) -> Kind | None:
    if _URL.fullmatch(text):
        return "url"
    if "@" in text and _ADDRESSES.fullmatch(text):
        return "address"
    if _DATE.fullmatch(text):
        return "date"
    if _SQL.match(text):
        return "sql"
    if _SHELL.match(text):
        return "shell"
    return "path" if _PATH.fullmatch(text) else None
