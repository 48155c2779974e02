"""Tools that write what they do to a file, so that the test sees it from any process."""

import os
import signal
import time

GUARDS = """
tools: {refund: {effect: irreversible}, send_email: {effect: irreversible}}
policy:
  - {allow: ["*"], roles: [support]}
  - {escalate: [refund], when: args.amount > 50, reason: A large refund.}
  - {deny: [refund], when: args.amount > 500, reason: Far too much.}
verifiers:
  - {name: no-placeholders, free_of: templates}
"""


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.guards = folder / "guards.yaml"
        self._log = folder / "ran.txt"

    @property
    def ran(self):
        return self._log.read_text().splitlines() if self._log.exists() else []

    def note(self, line):
        with self._log.open("a") as log:
            log.write(f"{line}\n")

    def tools(self):
        def refund(order_id: str, amount: float = 75) -> str:
            """Refund an order."""
            self.note(f"refund {amount:g}")
            if order_id == "fatal":
                os.kill(os.getpid(), signal.SIGKILL)
            return f"Refunded {amount:g}."

        def send_email(body: str) -> str:
            """Write to the customer."""
            time.sleep(0.1)  # long enough to be under way when a call beside it is escalated
            self.note(f"email {body}")
            return "Sent."

        return [refund, send_email]

    def agent(self, driver, url, tools=None, **options):
        options = {"guards": self.guards, "role": "support", **options}
        return driver(url, self.folder, tools or self.tools(), **options)


def work(shop, driver, url, store, method, *args, **how):
    """What a process of its own does."""
    getattr(shop.agent(driver, url, store=store), method)(*args, **how)
