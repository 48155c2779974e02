"""A function as a tool: its definition, and its arguments as one object."""

import functools
import inspect
import types
import typing
import weakref
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tracekit.events.encoding import unreadable_in
from tracekit.harness.values import PLAIN, is_context_type, judged

if TYPE_CHECKING:
    from pydantic import TypeAdapter

DECORATED: "weakref.WeakSet[ToolSignature]" = weakref.WeakSet()
"""The tools that this process knows of."""


def core_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """What a partial calls, or else the function itself."""
    return core_of(function.func) if isinstance(function, functools.partial) else function


def signature_of(function: Any) -> "ToolSignature | None":
    """The signature of a decorated function, or of one that a wrapper leads to."""
    return getattr(function, "__tracekit_tool__", None)


def is_decorated(tool: str | None) -> bool:
    """Whether a function of this process has `@tracekit.tool` under this name."""
    return any(signature.name == tool for signature in list(DECORATED))


class ToolSignature:
    def __init__(
        self, function: Callable[..., Any], name: str | None = None, ignore: Collection[str] = ()
    ) -> None:
        self.function = function
        core = core_of(function)
        self.name: str = name or getattr(core, "__name__", type(core).__name__)
        code = core if inspect.isroutine(core) else type(core).__call__
        self.is_async = inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code)
        self.is_generator = inspect.isgeneratorfunction(code) or inspect.isasyncgenfunction(code)
        parameters = list(inspect.signature(function).parameters.values())
        self.ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self.ignored.update(p.name for p in parameters[:1] if p.name in ("self", "cls"))
        self._namespace = getattr(inspect.unwrap(core), "__globals__", {})
        self.ignored.update(p.name for p in parameters if self._takes_a_context(p))
        self._positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
        self._open = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._named = {
            p.name: p
            for p in parameters
            if p.kind is not p.VAR_KEYWORD and p.name not in self.ignored
        }
        # A rule must see the amount that will be used, whether or not the caller spelt it out.
        self.defaults = {n: p.default for n, p in self._named.items() if _is_readable_default(p)}

    def arguments(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name, even of a call that does not fit the signature."""
        named = dict(zip(self._positional, args))  # noqa: B905  # the keyword doubles its time
        if len(args) > len(self._positional):
            named[self._rest] = args[len(self._positional) :]
        if kwargs:
            named.update(kwargs)
        for name in self.defaults:
            named.setdefault(name, self.defaults[name])
        for name in self.ignored:
            named.pop(name, None)
        return named

    def shown(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """`arguments`, less a framework's context that no annotation has announced."""
        named = self.arguments(args, kwargs)
        return {name: value for name, value in named.items() if not is_context_type(type(value))}

    def _takes_a_context(self, parameter: inspect.Parameter) -> bool:
        hint = parameter.annotation
        if isinstance(hint, str):
            # The class of the context's own content may not be defined yet.
            hint = self._hint(parameter.name, hint) or self._hint("_", hint.partition("[")[0])
        return _names_a_context(hint)

    def _hint(self, name: str, annotation: Any) -> Any:
        """An annotation with its names resolved, or None if that cannot be done."""
        with suppress(Exception):
            holder = type("Holder", (), {"__annotations__": {name: annotation}})
            return typing.get_type_hints(holder, self._namespace, include_extras=True)[name]
        return None

    def from_json(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A model's arguments, with objects and strings made into the classes that are declared."""
        if hidden := sorted(self.ignored & arguments.keys()):
            raise ValueError(f"{self.name} takes no {hidden[0]!r}.")
        adapters = self._adapters
        return {
            name: adapters[name].validate_python(value) if name in adapters else value
            for name, value in arguments.items()
        }

    def definition(self) -> dict[str, Any]:
        """The tool as OpenAI's chat API takes it."""
        return self._definition

    @functools.cached_property
    def _definition(self) -> dict[str, Any]:
        from pydantic import TypeAdapter

        inputs: Any = [(name, "validation", adapter) for name, adapter in self._adapters.items()]
        schemas, shared = TypeAdapter.json_schemas(inputs)
        named = self._named.items()
        parameters = {
            "type": "object",
            "properties": {name: schemas.get((name, "validation"), {}) for name in self._named},
            "required": [n for n, p in named if p.default is p.empty and n != self._rest_declared],
            "additionalProperties": self._open,
            **shared,
        }
        description = inspect.getdoc(core_of(self.function)) or ""
        function = {"name": self.name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    @property
    def _rest_declared(self) -> str | None:
        return next((n for n, p in self._named.items() if p.kind is p.VAR_POSITIONAL), None)

    @functools.cached_property
    def _adapters(self) -> "dict[str, TypeAdapter[Any]]":
        """An adapter for each parameter whose type the recorded JSON can be held to."""
        from pydantic import TypeAdapter

        adapters: dict[str, TypeAdapter[Any]] = {}
        for name, parameter in self._named.items():
            if parameter.annotation is parameter.empty or name == self._rest_declared:
                continue
            # A type that does not resolve, or that JSON Schema cannot describe, accepts anything.
            if (hint := self._hint(name, parameter.annotation)) is None:
                continue
            with suppress(Exception):
                adapter = TypeAdapter(hint | None if parameter.default is None else hint)
                schema = repr(adapter.json_schema())
                if "'binary'" not in schema and "'duration'" not in schema:
                    adapters[name] = adapter
        return adapters


def _is_readable_default(parameter: inspect.Parameter) -> bool:
    """False for None, which rules take as absent, and for a sentinel or a framework's marker."""
    default = parameter.default
    if default is None or default is parameter.empty:
        return False
    return type(default) in PLAIN or next(unreadable_in(judged(default)), None) is None


def _names_a_context(hint: Any) -> bool:
    origin = typing.get_origin(hint)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return any(map(_names_a_context, typing.get_args(hint)))
    kind = origin or hint
    return is_context_type(kind if isinstance(kind, type) else type(kind))
