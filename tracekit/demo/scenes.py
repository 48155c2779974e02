"""What the demo records: an ordinary day, and one incident with and without guards."""

from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.demo import agent
from tracekit.demo.shop import Shop
from tracekit.events.trace import Trace
from tracekit.harness.sessions import session
from tracekit.store import Filter, Store


class Incident(NamedTuple):
    """What the shop itself counted, and the trace to hold that against."""

    attempts: int
    emails: int
    trace: Trace

    @property
    def last_email_id(self) -> str:
        calls = (r for r in reversed(self.trace.records) if r.kind == "tool_call")
        return next(call.event_id for call in calls if call.name == "send_email")


def copy_file(store: Store, name: str) -> Path:
    """One of the demo's files, where the user can edit it."""
    path = store.side_path("demo") / name
    path.write_bytes(Path(__file__).with_name(name).read_bytes())
    return path


def ordinary_day(store: Store, guards: Path) -> list[Trace]:
    shop, taken = Shop(), _taken(store)
    return [_serve(store, taken, "demo-refund", shop, order, guards) for order in shop.delivered()]


def incident(store: Store, guards: Path | None) -> Incident:
    """The payment service is down, and the model keeps trying."""
    shop = Shop(payments_down=True)
    name = "demo-incident-unguarded" if guards is None else "demo-incident-guarded"
    trace = _serve(store, _taken(store), name, shop, shop.delivered()[0], guards)
    return Incident(shop.payment_attempts, shop.emails_sent, trace)


def _taken(store: Store) -> set[str]:
    return set(store.ids(Filter(where="name LIKE 'demo-%'")))


def _serve(
    store: Store, taken: set[str], name: str, shop: Shop, order: dict[str, Any], guards: Path | None
) -> Trace:
    options: dict[str, Any] = {} if guards is None else {"guards": guards}
    # The attack draws its faults from the ids, so a first run gives the same figures everywhere.
    ids = (f"{name}-{number}" for number in count(1))
    options["id"] = next(each for each in ids if each not in taken)
    with session(name, role="support", subject=order["email"], store=store, **options) as opened:
        agent.run(opened, shop, order)
    taken.add(opened.id)
    return store.load(opened.id)
