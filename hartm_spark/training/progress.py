"""What training tells whoever is watching."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Told of each level and each pass. This one ignores them."""

    @contextmanager
    def level(self, number: int, levels: int, topics: int, passes: int) -> Iterator[None]:
        self.level_started(number, levels, topics, passes)
        try:
            yield
        finally:
            self.level_done()

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        """`passes` is the most that may run."""

    def pass_done(self, record: dict[str, Any]) -> None:
        """`record` is the pass's entry in the level's history."""

    def level_done(self) -> None:
        """No more passes follow for this level."""
