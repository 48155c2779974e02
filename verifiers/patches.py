"""The files that a patch changes."""

import re

_CODEX = re.compile(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):[ \t]*(.*\S)")
_UNIFIED = re.compile(r'(?m)^--- "?([^\t\r\n"]+).*\n\+\+\+ "?([^\t\r\n"]+)')
_RENAMED = re.compile(r'(?m)^(?:rename|copy) (?:from|to) "?([^\r\n"]+)')


def files_of_patch(text: str) -> list[str]:
    """The paths in one of Codex's patches or in a unified diff. Any other text has none."""
    if "\n" not in text:
        return []
    if "*** Begin Patch" in text:
        return _CODEX.findall(text)
    pairs = _UNIFIED.findall(text)
    paths = [re.sub("^[ab]/", "", path) for pair in pairs for path in pair if path != "/dev/null"]
    return [*paths, *_RENAMED.findall(text)]
