"""One CEL expression: checked when it is loaded, and never wrongly true when it is run."""

import itertools
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from tracekit.errors import GuardsError
from tracekit.verifiers.cel.direct import compile_directly
from tracekit.verifiers.cel.helpers import FUNCTIONS, STEP_FUNCTIONS, TOOL_LOOKUPS, VARIABLES
from tracekit.verifiers.cel.inputs import inputs_of
from tracekit.verifiers.cel.operations import Unevaluable
from tracekit.verifiers.cel.rewrite import rewrite
from tracekit.verifiers.cel.syntax import Node, Path, Tree, descend, literal, path_of, paths_read
from tracekit.verifiers.cel.values import to_cel, wanted_by
from tracekit.verifiers.phrases import did_you_mean

_ANY = "string|int|double|bool|list|map|null"
_ERROR = cel.Type.ERROR
_COMPLAINT = re.compile(r"ERROR: <input>:\d+:\d+: (.*)")
_UNDECLARED = re.compile(r"undeclared reference to '([^'.]+)")
_WRONG_ARGUMENTS = re.compile(r"found no matching overload for '([a-z][\w.]*)' applied to '(.*)'")


class Expression:
    """A compiled expression. `names` are the variables that it may use beside the built-in ones."""

    def __init__(self, source: str, names: Collection[str] = ()) -> None:
        self.source = " ".join(source.split())
        tree = _parse(source)
        known = [*VARIABLES, *names]
        self.paths: tuple[Path, ...] = tuple(
            dict.fromkeys(path for path in paths_read(tree.root) if path[0] in known)
        )
        self.dotted = {".".join(path): path for path in self.paths}
        self.wanted = wanted_by(self.paths)
        _check_names(source, self.wanted, known)
        _check_patterns(tree.root)
        self.tools = tuple(_tools_named(tree.root))
        self.uses_step = any(node.call.function in STEP_FUNCTIONS for node in descend(tree.root))
        self.inputs = inputs_of(tree.root)
        """The parts of a step that it reads itself, and not through a named value."""
        self.lookup = _plain_lookup(tree.root, known)
        """For `latest(...)` of literals and paths, its arguments. That needs no CEL to run."""
        self.bare_path = path_of(tree.root)
        """For an expression that is nothing but a path, such as `args.query`, that path."""
        self.direct = compile_directly(tree.root)
        """The same in Python, if it keeps to the common part of the language."""
        rewrite(tree.root, _parse)
        self._program = _environment().deserialize(tree.serialize())

    def evaluate(self, data: Mapping[str, Any]) -> Any:
        """The value, given variables from `to_cel`. One left out is an error only if it is read."""
        try:
            value = self._program.eval(None, data)  # by keyword, the call takes a fifth longer
        except RuntimeError as error:  # the iteration budget
            raise Unevaluable(str(error)) from None
        plain = value.plain_value()
        # The library hands an error over as a string, which would be truthy.
        if type(plain) is str and value.type() == _ERROR:
            raise Unevaluable(plain)
        return plain


def _declare(name: str, function: Callable[..., Any], signatures: list[str]) -> Any:
    def call(*args: Any) -> Any:
        return to_cel(function(*args))

    # The library matches no call to a parameter of unknown type, so each mix of types is spelt out.
    overloads = [
        cel.Overload(
            "_".join((name, *kinds)),
            cel.Type.DYN,
            [getattr(cel.Type, kind.upper()) for kind in kinds],
            impl=call,
        )
        for signature in signatures
        for kinds in itertools.product(
            *(parameter.split("|") for parameter in signature.replace("any", _ANY).split())
        )
    ]
    return cel.FunctionDecl(name, overloads)


@cache
def _functions() -> list[Any]:
    return [_declare(name, *declared) for name, declared in FUNCTIONS.items()]


@cache
def _environment() -> Any:
    return _environment_with(frozenset())


@lru_cache(maxsize=2)  # each takes half a megabyte, and serves only to check names at load
def _environment_with(variables: frozenset[str]) -> Any:
    return cel.NewEnv(
        variables=dict.fromkeys(variables, cel.Type.DYN),
        functions=_functions(),
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_math.ExtMath(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
    )


def _parse(source: str) -> Tree:
    try:
        return Tree(_environment().compile(source, disable_check=True).serialize())
    except RuntimeError as error:
        cause = _COMPLAINT.search(str(error))
        raise GuardsError(f"This is not valid CEL. {cause[1] if cause else error}") from None


def _check_names(source: str, used: Collection[str], known: list[str]) -> None:
    """Refuse unknown names and wrong arguments. The checker's word on mixed numbers is ignored."""
    try:
        _environment_with(frozenset(used)).compile(source)
    except RuntimeError as error:
        unknown = _UNDECLARED.search(str(error))
        if unknown and unknown[1] in FUNCTIONS:
            forms = " or ".join(f"({form.replace(' ', ', ')})" for form in FUNCTIONS[unknown[1]][1])
            raise GuardsError(f"{unknown[1]} is a function that takes {forms}.") from None
        if unknown:
            hint = did_you_mean(unknown[1], [*known, *FUNCTIONS])
            raise GuardsError(f'There is no variable or function "{unknown[1]}".{hint}') from None
        if wrong := _WRONG_ARGUMENTS.search(str(error)):
            raise GuardsError(f"{wrong[1]} cannot be called with {wrong[2]}.") from None


def _check_patterns(root: Node) -> None:
    for node in descend(root):
        if node.call.function == "matches" and (pattern := literal(node.call.args[-1])):
            trial = _environment().compile("''.matches(p)", disable_check=True)
            if trial.eval(data={"p": pattern}).type() == _ERROR:
                raise GuardsError(f'"{pattern}" is not a regular expression that RE2 accepts.')


def _tools_named(root: Node) -> list[str]:
    named = [
        literal(node.call.args[0]) for node in descend(root) if node.call.function in TOOL_LOOKUPS
    ]
    return [n for names in named if names for n in ([names] if isinstance(names, str) else names)]


def _plain_lookup(root: Node, known: list[str]) -> list[Any] | None:
    if root.call.function != "latest" or any(
        node.select.test_only or "?" in node.call.function for node in descend(root)
    ):
        return None
    args = [literal(arg) or path_of(arg) for arg in root.call.args]
    plain = all(arg and (not isinstance(arg, tuple) or arg[0] in known) for arg in args)
    return args if plain and not any(isinstance(arg, tuple) for arg in args[:2]) else None
