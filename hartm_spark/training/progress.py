"""What training tells whoever is watching."""

from typing import Any


class Progress:
    """Told of each level and each pass. This one ignores them."""

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        """`passes` is the most that may run."""

    def pass_done(self, record: dict[str, Any]) -> None:
        """`record` is the pass's entry in the level's history."""

    def level_done(self) -> None:
        """No more passes follow for this level."""
