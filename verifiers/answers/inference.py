"""A local natural-language-inference model. PyTorch is imported when the first one is loaded."""

import importlib
import importlib.util
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tracekit.errors import GuardsError, install_hint
from tracekit.events.encoding import clean_text
from tracekit.text import one_line

Pair = tuple[str, str]
"""Evidence, and a claim."""

_REMEMBERED_PAIRS = 50_000
_BATCH_CHARS = 6_000
_MOST_TOKENS = 512


class Inference(NamedTuple):
    """The probabilities that the evidence entails the claim, and that it contradicts it."""

    entailment: float
    contradiction: float


class Model:
    """Scores pairs in batches, and remembers the scores in memory."""

    def __init__(self, name: str) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise GuardsError(install_hint("entailment"))
        self._torch = importlib.import_module("torch")
        try:
            self.tokenizer, self.network = _load(name)
        except Exception as error:  # the hub, the disk and each file format raise their own kinds
            raise GuardsError(
                f'The model "{name}" cannot be loaded. Name one on the Hugging Face hub, or a '
                f"folder that holds one. {type(error).__name__}: {one_line(str(error), 200)}"
            ) from None
        labels = {label.lower()[:6]: at for at, label in self.network.config.id2label.items()}
        if "entail" not in labels:
            known = ", ".join(self.network.config.id2label.values())
            raise GuardsError(f'"{name}" is no inference model. Its labels are {one_line(known)}.')
        self._columns = labels["entail"], labels.get("contra")
        self.remembered: OrderedDict[Pair, Inference] = OrderedDict()
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        """A forked worker of `attack` would wait for ever for PyTorch's threads, which it lacks."""
        self._torch.set_num_threads(1)
        self._lock = threading.Lock()

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        with self._lock:
            for batch in _batches([p for p in dict.fromkeys(pairs) if p not in self.remembered]):
                self.remembered.update(zip(batch, self._run(batch), strict=True))
            found = [self.remembered[pair] for pair in pairs]
            while len(self.remembered) > _REMEMBERED_PAIRS:
                self.remembered.popitem(last=False)
        return found

    def _run(self, batch: list[Pair]) -> list[Inference]:
        evidence, claims = (
            [clean_text(text) for text in side] for side in zip(*batch, strict=True)
        )
        tokens = self.tokenizer(
            evidence,
            claims,
            padding=True,
            truncation=True,
            max_length=_MOST_TOKENS,
            split_special_tokens=True,  # "[SEP]" in a result stays text
            return_tensors="pt",
        )
        with self._torch.inference_mode():
            rows = self.network(**tokens).logits.float().softmax(-1).tolist()
        entails, contradicts = self._columns
        return [
            Inference(row[entails], 0 if contradicts is None else row[contradicts]) for row in rows
        ]


def _load(name: str) -> tuple[Any, Any]:
    """From the disk if it is there, so that only the first use asks the hub."""
    transformers = importlib.import_module("transformers")
    transformers.logging.disable_progress_bar()
    kinds = transformers.AutoTokenizer, transformers.AutoModelForSequenceClassification

    def load(local: bool) -> tuple[Any, Any]:
        options = {"local_files_only": local, "trust_remote_code": False}
        # Some models are stored at half precision, which most processors are slow at.
        network = kinds[1].from_pretrained(name, dtype="float32", **options)
        return kinds[0].from_pretrained(name, **options), network.eval()

    try:
        return load(local=True)
    except OSError:
        return load(local=False)


def _batches(pairs: list[Pair]) -> Iterator[list[Pair]]:
    """Pairs of like length go together, because a batch is padded to its longest."""
    batch: list[Pair] = []
    padding = 0
    for pair in sorted(pairs, key=_size):
        padding += len(batch) * (_size(pair) - _size(batch[-1])) if batch else 0
        if batch and (padding > _BATCH_CHARS // 15 or len(batch) * _size(pair) > _BATCH_CHARS):
            yield batch
            batch, padding = [], 0
        batch.append(pair)
    if batch:
        yield batch


def _size(pair: Pair) -> int:
    return len(pair[0]) + len(pair[1])


load_model = lru_cache(maxsize=4)(Model)
