"""The latest replay of each session, kept beside a store for the dashboard, outside its trail."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tracekit.adversarial.playback.results import Replayed, ReplayReport
from tracekit.store import Store, disk


class KeptReplay(BaseModel):
    agent: str
    time: datetime
    run: Replayed
    """Up to the event of its departure, the run did what the recording does."""


def keep_departures(store: Store, report: ReplayReport) -> None:
    """Keep the runs that departed, and forget an earlier departure of those that did not."""
    for run in report.sessions:
        path = _path(store, run.session_id)
        with disk.reporting("keep the replay in", path.parent):
            if run.departure is None:
                path.unlink(missing_ok=True)
                continue
            kept = KeptReplay(agent=report.agent, time=datetime.now(UTC), run=run)
            store.side_path("replays")
            disk.write_whole(path, store.redact(kept.model_dump_json().encode()))


def kept_departure(store: Store, session_id: str) -> KeptReplay | None:
    """The session's latest replay, if that left the recording."""
    try:
        return KeptReplay.model_validate_json(_path(store, session_id).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _path(store: Store, session_id: str) -> Path:
    name = hashlib.sha256(session_id.encode()).hexdigest()[:32]
    return store.path / "side" / "replays" / f"{name}.json"
