"""Keeps verdicts on disk, so that a replay gives the same ones again and costs nothing."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import orjson
from pydantic import BaseModel, ValidationError

from tracekit.errors import StoreError
from tracekit.events.verdict import Verdict
from tracekit.verifiers.judge.clients import endpoint
from tracekit.verifiers.judge.prompt import REPLY_SCHEMA, Prompt
from tracekit.verifiers.judge.settings import JudgeSettings


class _Entry(BaseModel):
    session_id: str
    """By this, erasure finds the file."""
    verdict: Verdict


def cache_key(settings: JudgeSettings, prompt: Prompt, session_id: str) -> str:
    """A digest of all that a verdict depends on. No verdict is shared between sessions."""
    model = [settings.provider, endpoint(settings), settings.model]
    sampling = [settings.votes, settings.temperature, settings.max_output_tokens]
    events = list(prompt.transcript.events.values())
    question = [session_id, model, sampling, prompt.messages, events, REPLY_SCHEMA]
    return hashlib.sha256(orjson.dumps(question)).hexdigest()


class Cache:
    """A private file for each verdict, without its prompt. `redact` takes and gives JSON."""

    def __init__(self, folder: Path, redact: Callable[[bytes], bytes]) -> None:
        self._folder = folder
        self._redact = redact

    def get(self, key: str) -> Verdict | None:
        """The verdict kept under a key. A damaged file is as good as none."""
        try:
            return _Entry.model_validate_json(self._path(key).read_bytes()).verdict
        except (OSError, ValidationError):
            return None

    def put(self, key: str, session_id: str, verdict: Verdict) -> Verdict:
        """Keep a verdict, and give it back as `get` will."""
        reason = orjson.loads(self._redact(orjson.dumps({"reason": verdict.reason})))["reason"]
        kept = verdict._replace(reason=reason, model_calls=())
        path = self._path(key)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(orjson.dumps({"session_id": session_id, "verdict": kept._asdict()}))
            Path(file.name).replace(path)
        except OSError as error:
            raise StoreError(f"The judge's cache cannot be written: {error}") from None
        return kept

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"
