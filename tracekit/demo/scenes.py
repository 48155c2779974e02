"""What the demo records: an ordinary day, and one incident with and without guards."""

from pathlib import Path
from typing import Any, NamedTuple

from tracekit.demo import agent
from tracekit.demo.shop import Shop
from tracekit.events.trace import Trace
from tracekit.harness.sessions import session
from tracekit.store import Store


class Incident(NamedTuple):
    """What the shop itself counted, and the trace to hold that against."""

    attempts: int
    emails: int
    trace: Trace

    @property
    def last_email_id(self) -> str:
        calls = (r for r in reversed(self.trace.records) if r.kind == "tool_call")
        return next(call.event_id for call in calls if call.name == "send_email")


def copy_guards(store: Store, name: str) -> Path:
    """One of the demo's guards files, where the user can edit it."""
    path = store.side_path("demo") / name
    path.write_bytes(Path(__file__).with_name(name).read_bytes())
    return path


def ordinary_day(store: Store, guards: Path) -> list[Trace]:
    shop = Shop()
    return [_serve(store, "demo-refund", shop, order, guards) for order in shop.delivered()]


def incident(store: Store, guards: Path | None) -> Incident:
    """The payment service is down, and the model keeps trying."""
    shop = Shop(payments_down=True)
    name = "demo-incident-unguarded" if guards is None else "demo-incident-guarded"
    trace = _serve(store, name, shop, shop.delivered()[0], guards)
    return Incident(shop.payment_attempts, shop.emails_sent, trace)


def _serve(
    store: Store, name: str, shop: Shop, order: dict[str, Any], guards: Path | None
) -> Trace:
    options: dict[str, Any] = {} if guards is None else {"guards": guards}
    with session(name, role="support", subject=order["email"], store=store, **options) as opened:
        agent.run(opened, shop, order)
    return store.load(opened.id)
