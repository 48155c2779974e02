import getpass
import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracekit.cli.options import AsJson, By, Reason, StorePath
from tracekit.cli.output import show, show_json, show_table
from tracekit.events.encoding import as_text
from tracekit.text import one_line

if TYPE_CHECKING:
    from tracekit.harness.approvals import Approval

command = typer.Typer(help="List and answer the calls that wait for a person.")

EventId = Annotated[str, typer.Argument(help="As `tracekit approvals list` gives it.")]


@command.command("list")
def list_(store: StorePath = None, as_json: AsJson = False) -> None:
    """List the requests that wait, oldest first."""
    from tracekit.harness.approvals import approvals
    from tracekit.store import Store

    opened = Store(store)
    waiting = approvals(opened)
    if as_json:
        show_json([_as_json(approval) for approval in waiting])
    elif waiting:
        rows = [
            (a.event_id, a.tool, one_line(as_text(a.arguments), 60), one_line(a.reason, 60))
            for a in waiting
        ]
        show_table(("id", "tool", "arguments", "reason"), rows)
    else:
        show(f"No call waits for an approval in {opened}.")


@command.command("show")
def show_(event_id: EventId, store: StorePath = None, as_json: AsJson = False) -> None:
    """Show a request in full, with what led to it."""
    from tracekit.cli.events import show_chain
    from tracekit.events.causes import chain
    from tracekit.harness.approvals import find_approval
    from tracekit.store import Store

    opened = Store(store)
    approval = find_approval(opened, event_id)
    if as_json:
        show_json(_as_json(approval))
        return
    show_chain(chain(opened.load, approval.event_id))
    show(f"\n{approval.tool} {as_text(approval.arguments)}", "bold")
    show(f"{approval.reason}\nExpires {approval.expires:%Y-%m-%d %H:%M:%S} UTC.")


@command.command()
def approve(
    event_id: EventId,
    by: By = None,
    reason: Reason = "",
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Let a call run once, with exactly the arguments shown."""
    _answer("approved", event_id, by, reason, store, as_json)


@command.command()
def reject(
    event_id: EventId,
    by: By = None,
    reason: Reason = "",
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Deny a call. The agent is told the reason."""
    _answer("rejected", event_id, by, reason, store, as_json)


def _answer(
    outcome: str, event_id: str, by: str | None, reason: str, store: Any, as_json: bool
) -> None:
    from tracekit.harness.approvals import find_approval
    from tracekit.store import Store

    approval, name = find_approval(Store(store), event_id), by or getpass.getuser()
    (approval.approve if outcome == "approved" else approval.reject)(name, reason)
    if as_json:
        show_json({**_as_json(approval), "status": outcome, "approver": name})
    else:
        show(f"{name} {outcome} {approval.tool} {one_line(as_text(approval.arguments))}")
        resume = f"tracekit resume {shlex.quote(approval.session_id)} -- COMMAND"
        show(f"An agent that still waits goes on now. For one that has exited: {resume}", "dim")


def _as_json(approval: "Approval") -> dict[str, Any]:
    return {key: value for key, value in vars(approval).items() if not key.startswith("_")}
