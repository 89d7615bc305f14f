"""What an update's new documents showed. It holds no text: the page looks the documents up in the table."""

import datetime
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Shift(_Value):
    """A topic whose share of the new documents is not its share of the earlier ones."""

    change: Literal["grew", "shrank"]
    topic: str
    level: int
    name: str
    before: float  # the share of the earlier documents whose path goes through it
    after: float  # the same, of the new ones


class Example(_Value):
    """A row of the documents table. A derived id may repeat, so the id alone does not name one."""

    id: str
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]  # its `document_key`; JSON's numbers would round it

    @property
    def document_key(self) -> int:
        """As the table has it, with a sign."""
        return int.from_bytes(bytes.fromhex(self.key), "big", signed=True)


class Review(_Value):
    version: str | None = None  # of the model that the update made
    dates: tuple[datetime.date, ...] = ()  # the first and the last of the new documents, if they have any
    shifts: list[Shift] = []
    evidence: dict[str, list[Example]] = {}  # new documents, for each topic that changed or shifted

    @property
    def examples(self) -> list[Example]:
        return [example for examples in self.evidence.values() for example in examples]

    def with_evidence(self, stays: Callable[[Example], bool]) -> Self:
        kept = {topic: [*filter(stays, examples)] for topic, examples in self.evidence.items()}
        return self.model_copy(update={"evidence": {topic: examples for topic, examples in kept.items() if examples}})
