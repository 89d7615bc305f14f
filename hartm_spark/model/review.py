"""What an update's new documents showed. It holds no text: the page looks the documents up in the table."""

import datetime
from collections.abc import Collection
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


class Review(_Value):
    version: str | None = None  # of the model that the update made
    dates: tuple[datetime.date, ...] = ()  # the first and the last of the new documents, if they have any
    shifts: list[Shift] = []
    evidence: dict[str, list[Example]] = {}  # new documents, for each topic that changed or shifted

    def without_evidence(self, ids: Collection[str] | None) -> Self:
        """Without the documents that have these ids, or with None, without any."""
        kept = {
            topic: [one for one in examples if ids is not None and one.id not in ids]
            for topic, examples in self.evidence.items()
        }
        return self.model_copy(update={"evidence": {topic: examples for topic, examples in kept.items() if examples}})
