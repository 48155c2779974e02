"""The script that runs inside the sandbox. It reads a call on its input and replies on a pipe."""

import os
import pickle
import sys
import traceback
from collections.abc import Awaitable
from typing import Any


def main() -> None:
    reply_fd = int(sys.argv[1])
    os.set_inheritable(reply_fd, False)
    sys.path[:] = pickle.load(sys.stdin.buffer)
    from tracekit.events.encoding import encode

    try:
        reply = encode({"value": _call()})
    except BaseException as error:
        traceback.print_exc()
        types = [kind.__name__ for kind in type(error).__mro__]
        reply = encode({"types": types, "message": _message(error)})
    with os.fdopen(reply_fd, "wb") as pipe:
        pipe.write(reply)


def _call() -> Any:
    function, args, kwargs = pickle.load(sys.stdin.buffer)
    value = function(*args, **kwargs)
    if isinstance(value, Awaitable):
        import asyncio

        return asyncio.run(_awaited(value))
    return value


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


def _message(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return str(error) or "The sandbox's memory is used up."
    # A KeyError quotes its key, and will do so again when it is rebuilt.
    return str(error.args[0] if isinstance(error, KeyError) and error.args else error)


if __name__ == "__main__":
    main()
