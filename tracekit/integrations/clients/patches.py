"""Puts an `Exchange` around each request of the vendors' clients.

Their supported hooks (HTTP event hooks, middleware) are arguments of one client, so they miss
those that a library makes or that exist already. They also run inside the retry loop. Hence two
methods of the base classes are wrapped: `request`, outside that loop, and `_process_response`,
which every way of reading a response passes.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, Self

from tracekit.errors import MissingExtra, install_hint
from tracekit.harness.door import EXPECTED
from tracekit.integrations.clients.exchange import Exchange, api_of, begin
from tracekit.integrations.sdk_names import private_name, unsupported

Method = Callable[..., Any]

_METHODS = {
    "openai": ("request", "_process_response"),
    "anthropic": ("request", "_process_response", "_copy_and_prepare"),
}
_EXCHANGE: ContextVar[Exchange | None] = ContextVar("tracekit_exchange", default=None)
_lock = threading.Lock()


class Instrumentation:
    """What `instrument` gives. Leaving a `with` block on it undoes it too."""

    def __init__(self) -> None:
        self.recording = False
        self._patched: dict[tuple[type, str], tuple[Method, Method]] = {}

    def undo(self) -> None:
        """Stop recording, and give the clients their methods back."""
        with _lock:
            self.recording = False
            for (owner, name), (original, wrapper) in list(self._patched.items()):
                # Under another library's wrapper ours has to stay, where it does nothing.
                if vars(owner)[name] is wrapper:
                    setattr(owner, name, original)
                    del self._patched[owner, name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()

    def _patch(self, owner: type, name: str, wrap: Callable[[Method], Method]) -> None:
        if (owner, name) not in self._patched:
            original = getattr(owner, name)
            wrapper = functools.wraps(original)(wrap(original))
            self._patched[owner, name] = original, wrapper
            setattr(owner, name, wrapper)


_INSTRUMENTATION = Instrumentation()


def instrument() -> Instrumentation:
    """Record the model calls of every OpenAI and Anthropic client, and hold them to the limits.

    It covers clients that exist already. Calling it again changes nothing.
    """
    installed = [vendor for vendor in _METHODS if find_spec(vendor) is not None]
    if not installed:
        raise MissingExtra(install_hint(",".join(_METHODS)))
    listen(*installed)
    EXPECTED.set()
    _INSTRUMENTATION.recording = True
    return _INSTRUMENTATION


def listen(*vendors: str) -> None:
    """Have the vendors' clients fill in the calls that another route records, and add none."""
    bases = [_base_classes(vendor) for vendor in vendors]
    with _lock:
        for blocking, awaited in bases:
            _INSTRUMENTATION._patch(blocking, "request", _around_request)
            _INSTRUMENTATION._patch(awaited, "request", _around_async_request)
            for client in (blocking, awaited):
                _INSTRUMENTATION._patch(client, "_process_response", _before_response)


def _base_classes(vendor: str) -> list[type]:
    """The sync and the async client. A release on which calls could pass unseen is refused."""
    fields = private_name(vendor, f"{vendor}._models:FinalRequestOptions.model_fields")
    if missing := {"method", "url", "json_data", "extra_json"} - fields.keys():
        raise unsupported(vendor, f"FinalRequestOptions.{min(missing)}")
    classes = [f"{vendor}._base_client:{name}" for name in ("SyncAPIClient", "AsyncAPIClient")]
    for name in classes:
        for method in _METHODS[vendor]:
            private_name(vendor, f"{name}.{method}")
    return [private_name(vendor, name) for name in classes]


@contextmanager
def _under_way(exchange: Exchange | None) -> Iterator[None]:
    token = _EXCHANGE.set(exchange)
    try:
        yield
    except BaseException as error:
        if exchange is not None:
            exchange.fail(error)
        raise
    finally:
        _EXCHANGE.reset(token)


def _around_request(original: Method) -> Method:
    def request(client: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        api = api_of(options, record=_INSTRUMENTATION.recording)
        # Until this step, Anthropic's body can hold iterators that only one of us could read.
        if api and hasattr(client, "_copy_and_prepare"):
            options = client._copy_and_prepare(options)
        with _under_way(begin(api, client, options) if api else None):
            return original(client, cast_to, options, **how)

    return request


def _around_async_request(original: Method) -> Method:
    async def request(client: Any, cast_to: Any, options: Any, **how: Any) -> Any:
        api = api_of(options, record=_INSTRUMENTATION.recording)
        if api and hasattr(client, "_copy_and_prepare"):
            options = await client._copy_and_prepare(options)
        with _under_way(begin(api, client, options) if api else None):
            return await original(client, cast_to, options, **how)

    return request


def _before_response(original: Method) -> Method:
    def process(client: Any, *, response: Any, **how: Any) -> Any:
        if (exchange := _EXCHANGE.get()) is not None and response.is_success:
            exchange.receive(response)
        return original(client, response=response, **how)

    return process
