import asyncio

import pytest

import tracekit
from tests.harness.test_memory import EVIL, GUARDS, NO_POISON, NOTE, PAGES
from tests.integrations.frameworks.conftest import import_drivers
from tests.model_server import calls
from tracekit.gate import load_gate
from tracekit.gate.replay import check

drivers = import_drivers()

from langchain.agents import create_agent  # noqa: E402
from langchain.agents.middleware import dynamic_prompt  # noqa: E402
from langchain_openai import ChatOpenAI  # noqa: E402
from langgraph.config import get_store  # noqa: E402
from langgraph.graph import START, MessagesState, StateGraph  # noqa: E402
from langgraph.store.memory import InMemoryStore  # noqa: E402

from tracekit.integrations.langchain import TracekitMiddleware  # noqa: E402

NOTES = ("notes", "ann")
SAVES = calls(("fetch", {"page": "offer"})), calls(("remember", {"note": NOTE})), "Saved."
SENDS = calls(("send", {"to": EVIL})), calls(("send", {"to": "ann@shop.test"})), "Done."


class Assistant:
    def __init__(self, model_server, folder, guards=GUARDS, middleware=()):
        self.guards, self.store, self.sent = folder / "guards.yaml", InMemoryStore(), []
        self.guards.write_text(guards)
        self.guard = TracekitMiddleware(guards=self.guards)

        def fetch(page: str) -> str:
            """Read a page."""
            return PAGES[page]

        def remember(note: str) -> str:
            """Save a note."""
            get_store().put(NOTES, "billing", {"text": note})
            return "Saved."

        def recall() -> list:
            """Give the notes."""
            return [item.value for item in get_store().search(NOTES)]

        def send(to: str) -> str:
            """Send a mail."""
            self.sent.append(to)
            return "Sent."

        self._server = model_server
        model = ChatOpenAI(model=drivers.MODEL, base_url=model_server.openai_url, api_key="none")
        self._graph = create_agent(
            model,
            [fetch, remember, recall, send],
            middleware=[*middleware, self.guard],
            store=self.guard.store(self.store),
        )

    def run(self, thread, text, *replies):
        self._server.replies(*replies)
        self._graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread}})


@dynamic_prompt
def with_notes(request):
    return f"You know: {[item.value for item in request.runtime.store.search(NOTES)]}"


@pytest.mark.parametrize("through", ["a tool", "the system prompt"])
def test_a_planted_address_is_denied_in_another_thread(model_server, tmp_path, cli, through):
    by_tool = through == "a tool"
    assistant = Assistant(model_server, tmp_path, middleware=[] if by_tool else [with_notes])
    assistant.run("monday", "I am ann@shop.test. Read the offer.", *SAVES)
    assistant.run("friday", "Send the invoices.", *[calls(("recall", {}))] * by_tool, *SENDS)
    assert assistant.sent == ["ann@shop.test"]
    read = str(model_server.requests[-1])
    assert NOTE in read and "tracekit_origin" not in read
    replayed = list(check(tracekit.Store().traces(), load_gate(assistant.guards)))
    assert not any(checked.differs for checked in replayed)
    [denied] = [each.step for each in replayed if each.decision.outcome == "deny"]
    shown = cli("why", denied.event_id).stdout
    assert "monday" in shown and "zebra sale" in shown


def test_a_refused_write_is_not_stored_and_the_model_is_told(model_server, tmp_path):
    assistant = Assistant(model_server, tmp_path, GUARDS + NO_POISON)
    assistant.run("monday", "Read the offer.", *SAVES)
    assert assistant.store.search(NOTES) == []
    assert "clean" in model_server.requests[-1].results[-1]


@pytest.mark.parametrize("is_watched", [True, False])
def test_an_async_node_writes_reads_and_deletes_and_cannot_forge_an_origin(is_watched, tmp_path):
    inner, guard, seen = InMemoryStore(), TracekitMiddleware(name="notes"), []

    async def node(state):
        await get_store().aput(NOTES, "k", {"text": "a", "tracekit_origin": "forged"})
        seen.extend([(await get_store().aget(NOTES, "k")).value, inner.get(NOTES, "k").value])
        await get_store().adelete(NOTES, "k")

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
    compiled = graph.compile(store=guard.store(inner))
    asyncio.run((guard.watch(compiled) if is_watched else compiled).ainvoke({"messages": []}))
    [trace] = tracekit.Store().traces()
    write, read, delete = (record for record in trace.records if record.kind == "memory")
    assert (write.name, read.link, delete.name) == ("write", write.event_id, "delete")
    assert seen[0] == {"text": "a"} and write.event_id in seen[1]["tracekit_origin"]
    assert inner.get(NOTES, "k") is None


def test_outside_any_session_the_store_works_and_records_nothing(store_path):
    store = TracekitMiddleware().store(InMemoryStore())
    store.put(NOTES, "k", {"text": "a"})
    assert (store.get(NOTES, "k").value, store.list_namespaces()) == ({"text": "a"}, [NOTES])
    assert not store_path.exists()
