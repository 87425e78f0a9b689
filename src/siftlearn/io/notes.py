"""Plain sentences on what a reader assumed or repaired."""

from collections import Counter

from siftlearn.io.errors import counted

_MOST_PER_TOPIC = 8


class Notes:
    """Says each thing once, however many batches meet it, and sums up long runs of one topic."""

    def __init__(self) -> None:
        self.repairs: list[str] = []
        self._new: list[str] = []
        self._said: set[tuple[str, str]] = set()
        self._counts: Counter[str] = Counter()
        self._unsaid: Counter[str] = Counter()

    def add(self, topic: str, sentence: str, column: str = "", repair: bool = False) -> None:
        """Note `sentence`. A `repair` changed or dropped something that the file holds."""
        if (topic, column) in self._said:
            return
        self._said.add((topic, column))
        self._counts[topic] += 1
        if self._counts[topic] > _MOST_PER_TOPIC:
            self._unsaid[topic] += 1
            return
        self._new.append(sentence)
        if repair:
            self.repairs.append(sentence)

    def take(self) -> list[str]:
        """Return the notes added since the last call."""
        taken = self._new + [
            f"The note on {topic} also holds for {counted(count, 'more column')}."
            for topic, count in self._unsaid.items()
        ]
        self._new, self._unsaid = [], Counter()
        return taken
