"""What inline Python does, read from its syntax tree."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator

from tracekit.verifiers.shell.launch import Launch, like, shell_code
from tracekit.verifiers.shell.marks import DOWNLOAD, HOME, STAR, UNKNOWN, UNKNOWN_WORDS

_RUNS = re.compile(
    r"(os|posix)\.(system|popen|exec[lv]p?e?|(posix_)?spawn\w*)|pty\.spawn|pexpect\.(run|spawn)"
    r"|subprocess\.(run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|asyncio\.create_subprocess_(shell|exec)"
)
_SENDS = re.compile(
    r"(requests|httpx|aiohttp|urllib3)\..*\b(post|put|patch|delete|request)"
    r"|(socket|smtplib|ftplib|http\.client)\..*\b(send\w*|request|stor\w+)"
)
_FETCHES = re.compile(r"\b(urlopen|urlretrieve|requests|httpx)\b")
_SAME_PATH = re.compile(
    r"str|pathlib\.(Pure|Posix)?Path|os\.path\.(join|abspath|realpath|normpath|expand\w+)"
)
_LIKE = {
    "shutil.rmtree": ("rm", "-r"),
    "os.removedirs": ("rm", "-r"),
    "os.remove": ("rm",),
    "os.unlink": ("rm",),
    "os.truncate": ("truncate",),
    **dict.fromkeys(("shutil.move", "os.rename", "os.replace"), ("mv",)),
    **dict.fromkeys(("shutil.copy", "shutil.copy2", "shutil.copyfile", "shutil.copytree"), ("cp",)),
    "os.setuid": ("sudo",),
}
_METHOD_LIKE = {"unlink": "rm", "write_text": "tee", "write_bytes": "tee"}
_MATTERS = re.compile(
    r"\b(os|posix|subprocess|shutil|pty|pexpect|asyncio|open|exec|eval|pathlib|__import__|importlib"
    r"|requests|httpx|aiohttp|urllib3?|socket|smtplib|ftplib|http|dotenv)\b|[^\0-~]"
)
_MOST_STEPS = 20_000


def launches(code: str) -> list[Launch] | None:
    """None if the code does not parse, as may be when it is for a newer Python."""
    if not _MATTERS.search(code):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_Code(ast.parse(code), code).launches())
    except (SyntaxError, ValueError, MemoryError):
        return None


class _Code:
    def __init__(self, tree: ast.AST, source: str) -> None:
        self._source = source
        self._nodes = list(ast.walk(tree))
        self._steps = 0
        self._imported: dict[str, str] = {}
        self._starred: list[str] = []
        self._values: dict[str, ast.expr | None] = {}
        """What each name was assigned, or None if that happened more than once."""
        for node in self._nodes:
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self._imported.update({each.asname: each.name for each in node.names if each.asname})
        elif isinstance(node, ast.ImportFrom):
            self._starred += [str(node.module)] * (node.names[0].name == "*")
            self._imported.update(
                {e.asname or e.name: f"{node.module}.{e.name}" for e in node.names}
            )
        elif isinstance(node, ast.Assign):
            self._bind(node.targets[0], node.value)
        elif isinstance(node, ast.withitem):
            self._bind(node.optional_vars, node.context_expr)
        elif isinstance(node, ast.AugAssign | ast.For | ast.comprehension):
            self._bind(node.target, None)

    def _bind(self, target: ast.AST | None, value: ast.expr | None) -> None:
        if isinstance(target, ast.Name):
            self._values[target.id] = None if target.id in self._values else value

    def _assigned(self, node: ast.AST) -> ast.AST:
        """What a name stands for. The count of steps ends definitions that go round in circles."""
        self._steps += 1
        value = self._values.get(node.id) if isinstance(node, ast.Name) else None
        if value is None or self._steps > _MOST_STEPS or self._mentions(value, node):
            return node
        return self._assigned(value)

    def _mentions(self, value: ast.AST, name: ast.AST) -> bool:
        return any(
            isinstance(n, ast.Name) and n.id == getattr(name, "id", "") for n in ast.walk(value)
        )

    def _name(self, node: ast.AST) -> str:
        """The dotted name that an expression comes to, through imports and `getattr`."""
        node = self._assigned(node)
        if isinstance(node, ast.Name):
            return self._imported.get(node.id, node.id)
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value)}.{node.attr}"
        if not isinstance(node, ast.Call):
            return UNKNOWN
        called = self._name(node.func)
        if called in ("__import__", "importlib.import_module") and node.args:
            return self._text(node.args[0])
        if called == "getattr" and len(node.args) > 1:
            return f"{self._name(node.args[0])}.{self._text(node.args[1])}"
        return called

    def _text(self, node: ast.AST) -> str:
        """The text or path that an expression comes to."""
        node = self._assigned(node)
        if isinstance(node, ast.Constant):
            return (
                node.value.decode("latin-1") if isinstance(node.value, bytes) else str(node.value)
            )
        if isinstance(node, ast.JoinedStr):
            return "".join(
                self._text(getattr(v, "value", v) if isinstance(v, ast.FormattedValue) else v)
                for v in node.values
            )
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Div):
            between = "/" * isinstance(node.op, ast.Div)
            return (self._text(node.left) + between + self._text(node.right))[:10_000]
        if isinstance(node, ast.Subscript) and self._name(node.value) == "os.environ":
            return HOME if self._text(node.slice) == "HOME" else UNKNOWN
        if isinstance(node, ast.Call):
            return self._result(node)
        return "python" if self._name(node) == "sys.executable" else UNKNOWN

    def _result(self, call: ast.Call) -> str:
        name, texts = self._name(call.func), [self._text(arg) for arg in call.args]
        if name == "pathlib.Path.home" or (name.startswith("os.") and texts == ["HOME"]):
            return HOME
        if name.startswith("tempfile."):
            return f"/tmp/tmp.{STAR}"
        if _SAME_PATH.fullmatch(name):
            return re.sub(r"^(~|\$HOME)", HOME, posixpath.join("", *texts))
        if isinstance(call.func, ast.Attribute):
            if call.func.attr in ("expanduser", "resolve", "absolute", "joinpath"):
                return posixpath.join(self._text(call.func.value), *texts)
            if call.func.attr == "join" and call.args and (words := self._words(call.args[0])):
                return self._text(call.func.value).join(words)
        return UNKNOWN

    def _words(self, node: ast.AST) -> list[str] | None:
        """The items of a list, if the expression is one."""
        node = self._assigned(node)
        if isinstance(node, ast.List | ast.Tuple):
            return [
                UNKNOWN_WORDS if isinstance(e, ast.Starred) else self._text(e) for e in node.elts
            ]
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_plain_split = node.func.attr == "split" and not node.args
            return self._text(node.func.value).split() if is_plain_split else None
        return None

    def launches(self) -> Iterator[Launch]:
        calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        for call in calls:
            name = self._name(call.func)
            for each in (name, *(f"{module}.{name}" for module in self._starred)):
                yield from self._of_call(each.removeprefix("builtins."), call)
        called = {id(call.func) for call in calls} | {id(v) for v in self._values.values()}
        for node in self._nodes:  # as in map(os.system, commands)
            is_passed = isinstance(node, ast.Attribute) and id(node) not in called
            if is_passed and _RUNS.fullmatch(self._name(node)):
                yield shell_code(UNKNOWN)

    def _of_call(self, name: str, call: ast.Call) -> Iterator[Launch]:
        given = [*call.args, *(each.value for each in call.keywords)]
        method = name.rpartition(".")[2]
        if _RUNS.fullmatch(name):
            yield self._command(name, given)
        elif re.fullmatch(f"(os|subprocess|shutil|{UNKNOWN})\\..*{UNKNOWN}.*", name):
            yield shell_code(UNKNOWN)
        elif name in ("exec", "eval") and given:
            code = self._text(given[0])
            fetched = UNKNOWN in code and _FETCHES.search(self._source)
            yield Launch(language="python", code=DOWNLOAD if fetched else code)
        elif name in _LIKE:
            paths = given[: 2 if _LIKE[name][0] in ("mv", "cp") else 1]
            is_walk = method in ("remove", "unlink") and "os.walk" in self._source
            yield like(*_LIKE[name], *["-r"] * is_walk, "--", *map(self._text, paths))
        elif _SENDS.fullmatch(name) or (method in ("urlopen", "Request") and _has_data(call)):
            urls = [text for text in map(self._text, given) if "://" in text]
            yield like("curl", "-d", UNKNOWN, *(urls or [UNKNOWN]))
        elif re.match("open|read|load|dotenv", method) or method in _METHOD_LIKE:
            yield self._file_access(method, call, given)

    def _command(self, name: str, given: list[ast.expr]) -> Launch:
        lists = [words for words in map(self._words, given[:3]) if words]
        if lists:
            return shell_code(lists[0][0]) if len(lists[0]) == 1 else Launch(tuple(lists[0]))
        if re.search(r"execl|spawnl|_exec$", name):
            skipped = 0 if name.endswith("_exec") else 2 if "spawn" in name else 1
            return Launch(tuple(map(self._text, given[skipped:])) or (UNKNOWN,))
        first = self._assigned(given[0]) if given else None
        if isinstance(first, ast.Call) and self._name(first.func) == "shlex.split":
            first = next(iter(first.args), None)
        return shell_code(UNKNOWN if first is None else self._text(first))

    def _file_access(self, method: str, call: ast.Call, given: list[ast.expr]) -> Launch:
        texts = [self._text(each) for each in given]
        owner = self._text(call.func.value) if isinstance(call.func, ast.Attribute) else UNKNOWN
        if owner != UNKNOWN or method in _METHOD_LIKE:  # a method of a path
            texts.insert(0, owner)
        writes = method == "open" and any(
            re.fullmatch(r"[wax][bt+]*|r.?\+.?", t) for t in texts[1:]
        )
        return like(_METHOD_LIKE.get(method, "tee" if writes else "cat"), "--", *texts[:1])


def _has_data(call: ast.Call) -> bool:
    return len(call.args) > 1 or any(keyword.arg == "data" for keyword in call.keywords)
