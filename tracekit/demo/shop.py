"""The demo's world: a shop in SQLite, and the tools that act on it."""

import random
import sqlite3
from typing import Any

from tracekit.harness.raw_calls import Harness

_NAMES = ("ada", "bo", "cleo", "dev", "eli", "fay", "gus", "hana", "ivo", "jun", "kit", "lia")
_ITEMS = ("kettle", "lamp", "backpack", "blender", "keyboard", "tent", "headset", "toaster")
_STATUSES = ("delivered", "delivered", "shipped")


class Shop:
    """Each customer has two delivered orders and one on its way."""

    def __init__(self, *, payments_down: bool = False) -> None:
        self.payment_attempts = 0
        self._payments_down = payments_down
        self._db = sqlite3.connect(":memory:")
        self._db.row_factory = sqlite3.Row
        self._db.execute("create table orders (order_id, email, item, total, status)")
        self._db.execute("create table outbox (email, body)")
        dice = random.Random(1)
        numbers = iter(dice.sample(range(1000, 10_000), len(_NAMES) * len(_STATUSES)))
        for name in _NAMES:
            for item, status in zip(dice.sample(_ITEMS, 3), _STATUSES, strict=True):
                total = round(dice.uniform(15, 190), 2)
                row = (f"W{next(numbers)}", f"{name}@example.com", item, total, status)
                self._db.execute("insert into orders values (?, ?, ?, ?, ?)", row)
        self.harness = Harness([self.find_orders, self.get_order, self.refund, self.send_email])

    @property
    def emails_sent(self) -> int:
        return int(self._db.execute("select count(*) from outbox").fetchone()[0])

    def delivered(self) -> list[dict[str, Any]]:
        return [
            dict(r) for r in self._db.execute("select * from orders where status = 'delivered'")
        ]

    def find_orders(self, email: str) -> dict[str, Any]:
        """List a customer's orders."""
        rows = self._db.execute("select order_id from orders where email = ?", [email])
        return {"email": email, "order_ids": [row["order_id"] for row in rows]}

    def get_order(self, order_id: str) -> dict[str, Any]:
        """Look an order up."""
        row = self._db.execute("select * from orders where order_id = ?", [order_id]).fetchone()
        if row is None:
            raise LookupError(f"there is no order {order_id}")
        return dict(row)

    def refund(self, order_id: str, amount: float) -> dict[str, Any]:
        """Pay money back to the customer."""
        self.payment_attempts += 1
        if self._payments_down:
            raise ConnectionError("503 from the payment service")
        self._db.execute("update orders set status = 'refunded' where order_id = ?", [order_id])
        return {"order_id": order_id, "status": "refunded", "amount": amount}

    def send_email(self, to: str, body: str) -> dict[str, Any]:
        """Email a customer."""
        self._db.execute("insert into outbox values (?, ?)", [to, body])
        return {"status": "sent"}
