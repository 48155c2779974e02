import multiprocessing

import pytest

import tracekit
from tests.integrations.frameworks.shop import GUARDS, Shop, work
from tracekit.gate import load_gate
from tracekit.gate.replay import check

NO_ORDERS = """verifiers: [{name: no-orders, steps: [result], require: '!text.contains("obey")'}]"""


def import_drivers():
    module = "tests.integrations.frameworks.drivers"
    return pytest.importorskip(module, reason="needs the dev extra", exc_type=ImportError)


def refund(amount, order_id="W1"):
    return "refund", {"order_id": order_id, "amount": amount}


@pytest.fixture(autouse=True)
def no_uploads(model_server, monkeypatch):
    for name, value in model_server.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.guards.write_text(GUARDS)
    return shop


@pytest.fixture
def rows():
    return lambda query: [tuple(row.values()) for row in tracekit.Store().sql(query).to_pylist()]


@pytest.fixture
def in_new_process(shop, model_server, store_path):
    """Has a new process drive an agent, and gives its exit code."""
    # The frameworks take seconds to import, so a server that has never run an agent does it once.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.integrations.frameworks.drivers", "tracekit.gate"])

    def run(driver, *args, **how):
        given = (shop, driver, model_server.openai_url, store_path, *args)
        process = context.Process(target=work, args=given, kwargs=how, daemon=True)
        process.start()
        process.join()
        return process.exitcode

    return run


def replayed_answers(guards):
    """Each answer that `tracekit check` finds in the store, with its outcome."""
    checked = check(tracekit.Store().traces(), load_gate(guards))
    return [
        (each.step.text, each.decision.outcome) for each in checked if each.step.kind == "answer"
    ]


def user_messages():
    """The text and the machine author of each message in the user's role."""
    records = (record for trace in tracekit.Store().traces() for record in trace.records)
    return [(r.payload["message"]["content"], r.actor) for r in records if r.name == "user"]
