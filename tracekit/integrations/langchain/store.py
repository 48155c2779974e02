"""A LangGraph store whose items keep their origin, and whose writes pass the gate."""

import asyncio
import copy
from collections.abc import Iterable
from typing import Any

from langgraph.store.base import BaseStore, Item, Op, PutOp, Result

from tracekit.harness.door import Door, SessionOptions, current
from tracekit.integrations.langchain.graphs import ACTIVE, current_run, in_graph

ORIGIN_FIELD = "tracekit_origin"
"""The field of a stored value that holds its origin. The agent can neither read nor set it."""


class GuardedStore(BaseStore):
    """Stands in front of a store, which still does all the storing and searching."""

    def __init__(self, store: BaseStore, options: SessionOptions) -> None:
        self._store, self._options = store, options
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        door = self._door()
        return _recalled(door, self._store.batch(_admitted(door, ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        door = await asyncio.to_thread(self._door)
        results = await self._store.abatch(await asyncio.to_thread(_admitted, door, ops))
        return await asyncio.to_thread(_recalled, door, results)

    def _door(self) -> Door | None:
        """The place of the running tool or node. Outside a graph, that of the open session."""
        if ACTIVE.get() is None and in_graph():
            return current_run(self._options).door
        return current()


def _admitted(door: Door | None, ops: Iterable[Op]) -> list[Op]:
    """The operations, where each value has its origin. A denial stops the whole batch."""
    return [_with_origin(door, op) if isinstance(op, PutOp) else op for op in ops]


def _with_origin(door: Door | None, put: PutOp) -> PutOp:
    key = [*put.namespace, put.key]
    if put.value is None:
        if door is not None:
            door.note("memory", {"key": key}, name="delete")
        return put
    value = {name: item for name, item in put.value.items() if name != ORIGIN_FIELD}
    if door is not None:
        value[ORIGIN_FIELD] = door.write_memory(key, value)
    return put._replace(value=value)


def _recalled(door: Door | None, results: list[Result]) -> list[Result]:
    def recall(found: Any) -> Any:
        if isinstance(found, list):
            return [recall(each) for each in found]
        if not isinstance(found, Item):
            return found
        item = copy.copy(found)  # a store in memory hands out the item that it keeps
        item.value = dict(found.value)
        origins = [item.value.pop(ORIGIN_FIELD)] if ORIGIN_FIELD in item.value else []
        if door is not None:
            door.read_memory([*item.namespace, item.key], item.value, origins)
        return item

    return [recall(result) for result in results]
