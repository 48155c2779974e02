from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import progress, show, show_json
from tracekit.errors import TracekitError
from tracekit.text import counted

if TYPE_CHECKING:
    from tracekit.store import Store
    from tracekit.store.audit.findings import Findings

command = typer.Typer(help="Pin, verify, export and erase the trail.")

_LISTED = 20

Key = Annotated[Path | None, typer.Option(help="Sign with this Ed25519 private key (PEM).")]
SessionIds = Annotated[
    list[str] | None,
    typer.Argument(metavar="SESSION_ID", help="As `tracekit sessions` lists them."),
]
Subject = Annotated[str | None, typer.Option(help="Every session with this subject.")]
Reason = Annotated[str, typer.Option(help="Kept in the ledger for good, so name nobody.")]


@command.command()
def checkpoint(
    out: Annotated[Path, typer.Option(help="Where to write it, out of the agent's reach.")],
    key: Key = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a small file that pins everything recorded so far."""
    from tracekit.cli.replacing import refuse_other_file
    from tracekit.store import Store
    from tracekit.store.audit.checkpoint import read_checkpoint, read_private_key, take

    refuse_other_file(out, "checkpoint", read_checkpoint)
    signer = None if key is None else read_private_key(key)
    taken = take(Store(store)).signed(signer)
    taken.write(out)
    if as_json:
        show_json(taken.model_dump())
    else:
        covered = f"every sealed session and {len(taken.open):,} in the journal"
        show(f"Wrote {out}, {'signed' if key else 'unsigned'}. It covers {covered}.")


@command.command()
def verify(
    checkpoints: Annotated[
        list[Path] | None, typer.Option("--checkpoint", help="A checkpoint. Repeatable.")
    ] = None,
    public_key: Annotated[
        Path | None, typer.Option(help="Require checkpoints to be signed by this key (PEM).")
    ] = None,
    max_unpacked_mb: Annotated[
        int | None,
        typer.Option(
            min=1, help="What an export may unpack to. Default: 256, plus 100 times its size."
        ),
    ] = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Check every event against its hash, the ledger and any checkpoints. Reads exports too.

    Exits with 1 if there is a problem.
    """
    from tracekit.store import Store
    from tracekit.store.audit import verifying
    from tracekit.store.audit.checkpoint import read_checkpoint, read_public_key
    from tracekit.store.audit.exporting import MANIFEST
    from tracekit.store.audit.unpacked_size import require_within_limit

    opened, paths = Store(store), checkpoints or []
    # A manifest lies within the writer's reach, so it never adds to what a checkpoint says.
    is_export = (opened.path / MANIFEST).is_file()
    if is_export and not paths:
        paths = [opened.path / MANIFEST]
    if public_key and not paths:
        raise TracekitError("--public-key checks a checkpoint's signature. Give --checkpoint too.")
    if is_export or max_unpacked_mb:
        require_within_limit(opened.path, max_unpacked_mb)
    found = verifying.verify(
        opened,
        [read_checkpoint(path) for path in paths],
        None if public_key is None else read_public_key(public_key),
        progress=lambda files: progress(files, "Verifying files", len(files)),
    )
    if as_json:
        show_json(found.to_json())
    else:
        _show_findings(found, bool(paths))
    raise typer.Exit(1 if found.problems else 0)


@command.command()
def export(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    calls: Annotated[
        str | None, typer.Option(help="Only sessions with a row of tool_calls that meets this SQL.")
    ] = None,
    key: Key = None,
    name: options.Name = None,
    since: options.Since = None,
    until: options.Until = None,
    status: options.Status = None,
    where: options.Where = None,
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Write sessions, their guards and a report to a folder that verifies on another machine.

    Exits with 1 if the store is damaged. Its sound sessions are exported all the same.
    """
    from tracekit.store import Filter, Store
    from tracekit.store.audit import exporting
    from tracekit.store.audit.checkpoint import read_private_key

    signer = None if key is None else read_private_key(key)
    chosen = Filter(name, since, until, status, where)
    opened = Store(store)
    done = exporting.export(opened, out, chosen, calls=calls, key=signer)
    if as_json:
        show_json(done._asdict())
    else:
        found = f"{counted(done.calls, 'call')} in {counted(done.sessions, 'session')}"
        show(f"Exported {found}. The report is {out / 'report.html'}.")
    raise typer.Exit(1 if opened.damage else 0)


@command.command()
def erase(
    session_ids: SessionIds = None,
    subject: Subject = None,
    older_than: Annotated[
        str | None, typer.Option(help="Every session whose last event is this old, such as 90d.")
    ] = None,
    reason: Reason = "",
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Remove the payloads of sessions and their sub-sessions. This cannot be undone.

    Exits with 1 if a hold or damage kept something from being erased.
    """
    from tracekit.store import Store
    from tracekit.store.audit import erasing

    if [bool(session_ids), subject is not None, older_than is not None].count(True) != 1:
        raise TracekitError("Say what to erase in one way: session ids, --subject or --older-than.")
    opened = Store(store)
    chosen = _chosen(opened, session_ids, subject)
    if older_than is not None:
        chosen = erasing.older_than(opened, older_than, "--older-than")
    done = erasing.erase(opened, chosen, reason=reason)
    if as_json:
        show_json(done._asdict())
    else:
        show(f"Erased {counted(done.events, 'event')} of {counted(len(done.sessions), 'session')}.")
        _show_some("Spared by a hold", done.held)
        _show_some("Not erased from a damaged journal", done.damaged)
    raise typer.Exit(1 if done.held or opened.damage else 0)


@command.command()
def hold(
    session_ids: SessionIds = None,
    subject: Subject = None,
    release: Annotated[bool, typer.Option("--release", help="Lift the hold.")] = False,
    reason: Reason = "",
    store: options.StorePath = None,
    as_json: options.AsJson = False,
) -> None:
    """Spare sessions from erasure and retention, and list all that are spared."""
    from tracekit.store import Store
    from tracekit.store.audit import erasing

    opened = Store(store)
    chosen = _chosen(opened, session_ids, subject)
    if not chosen and (release or subject is not None):
        raise TracekitError("No session matches. Give session ids, or a --subject that has some.")
    erasing.set_hold(opened, chosen, held=not release, reason=reason)
    held = erasing.holds(opened)
    if as_json:
        show_json({"held": held})
    else:
        show("\n".join([*held, f"{counted(len(held), 'session')} under a hold."]))


def _chosen(store: "Store", session_ids: list[str] | None, subject: str | None) -> list[str]:
    from tracekit.store.audit import erasing

    store.require_existing()
    about = [] if subject is None else erasing.of_subject(store, subject)
    return erasing.named(store, session_ids or []) + about


def _show_findings(found: "Findings", with_checkpoint: bool) -> None:
    for problem in found.problems[:_LISTED]:
        show(problem.message, "red")
    verdict = counted(len(found.problems), "problem") if found.problems else "No problem"
    checked = f"{counted(found.events, 'sound event')} of {counted(found.sessions, 'session')}"
    show(f"{verdict}. Read {checked}.", "bold")
    show(f"Anchored: {found.anchored_events:,}. Not yet: {found.events - found.anchored_events:,}.")
    if not with_checkpoint:
        show("Without --checkpoint, a cut-off end, a rollback or a full rewrite does not show.")
    elif not found.signature_checked:
        show("No signature was checked, so this is as good as the checkpoint's safekeeping.")
    _show_some("Unfinished", found.unfinished)
    _show_some("Erased", found.erased)
    _show_some("Erased since the checkpoint", found.erased_since_checkpoint)
    _show_some("Half written in a crash", found.torn)


def _show_some(label: str, names: list[str]) -> None:
    if names:
        more = ", ..." if len(names) > _LISTED else ""
        show(f"{label} ({len(names):,}): {', '.join(names[:_LISTED])}{more}")
