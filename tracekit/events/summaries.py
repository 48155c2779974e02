"""Finds a summary that an agent's code has put into the system prompt."""

from collections import deque

_LEAST_CHARS = 20
"""A shorter text can be part of a prompt by chance."""
_RECENT = 20


class Summaries:
    """A prompt that quotes a compaction or a recent reply of the model is not the developer's word.

    Were it taken for that, an outsider's address would become `given` by being summarised.
    """

    def __init__(self) -> None:
        self.replies: deque[str] = deque(maxlen=_RECENT)
        self.known: deque[str] = deque(maxlen=_RECENT)
        self._own_prompt = ""

    def are_in(self, prompt: str) -> bool:
        """Whether a new prompt quotes one. A reply that only recites the prompt does not count."""
        for text in map(str.strip, (*self.known, *self.replies)):
            is_telling = len(text) >= _LEAST_CHARS or text == prompt.strip()
            if is_telling and text in prompt and text not in self._own_prompt:
                if text not in self.known:
                    self.known.append(text)
                return True
        self._own_prompt = prompt
        return False
