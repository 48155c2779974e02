"""A small file that pins everything in a store at one moment, kept out of the agent's reach."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import orjson
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from tracekit.errors import TracekitError
from tracekit.store import disk
from tracekit.store.storage import Storage

_MAX_BYTES = 2**28


class Checkpoint(BaseModel):
    """The ledger's length and head, and those of each session that was not sealed yet.

    An export's also has the SHA-256 of its other `files`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1]
    time: str
    entries: NonNegativeInt
    head: str
    open: dict[str, tuple[NonNegativeInt, str]]
    files: dict[str, str]
    signature: str | None = None

    def signed(self, key: Ed25519PrivateKey | None) -> "Checkpoint":
        signature = None if key is None else key.sign(self._message()).hex()
        return self.model_copy(update={"signature": signature})

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        try:
            key.verify(bytes.fromhex(self.signature or ""), self._message())
        except (InvalidSignature, ValueError):
            return False
        return True

    def write(self, path: Path) -> None:
        with disk.reporting("write", path):
            disk.write_whole(path, self.model_dump_json(indent=1).encode() + b"\n")

    def _message(self) -> bytes:
        fields = self.model_dump(exclude={"signature"})
        return b"tracekit checkpoint\n" + orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)


def take(store: Storage, files: dict[str, str] | None = None) -> Checkpoint:
    """Pin the store as it is. Agents keep writing meanwhile, and sealers wait."""
    store.require_existing()
    with store.ledger.exclusive():
        heads = {}
        for session_id in store.open_ids():
            segment = store.journal.read(session_id, settled=True)
            if segment is not None and segment.damage:
                store.report(f"{segment.problem} The checkpoint stops before it.")
            if segment is not None and segment.records:
                heads[session_id] = segment.end, segment.head.hex()
        with store.ledger.catalog() as catalog:
            state = catalog.state()
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return Checkpoint(
        format=1, time=time, entries=state.entries, head=state.head, open=heads, files=files or {}
    )


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        return Checkpoint.model_validate_json(_read(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text"
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
    raise TracekitError(f"{path} is not a checkpoint that this version reads ({cause}).")


def read_private_key(path: Path) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_pem_private_key(_read(path), password=None)
        if isinstance(key, Ed25519PrivateKey):
            return key
    raise TracekitError(
        f"{path} is not an Ed25519 private key in PEM, without a passphrase. "
        "Make one with `openssl genpkey -algorithm ed25519 -out audit.key`."
    )


def read_public_key(path: Path) -> Ed25519PublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_pem_public_key(_read(path))
        if isinstance(key, Ed25519PublicKey):
            return key
    raise TracekitError(
        f"{path} is not an Ed25519 public key in PEM. "
        "Make it with `openssl pkey -in audit.key -pubout -out audit.pub`."
    )


def _read(path: Path) -> bytes:
    with disk.reporting("read", path), path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise TracekitError(f"{path} is larger than the limit of {_MAX_BYTES // 2**20} MiB.")
    return data
