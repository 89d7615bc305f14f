"""What a model has measured on its own documents, to judge any other by. analysis/documents/calibrating.py does it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_Amount = Annotated[float, Field(ge=0, le=1e12)]
_Positive = Annotated[float, Field(ge=1e-6, le=1e12)]


class _Measured(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Scale(_Measured):
    """How the scores of unseen documents of the model's own collection lie."""

    centre: _Number  # the median score at a length of 1
    slope: _Number  # what it gains for each unit of ln(length)
    spread: _Positive  # how far below the median a long document is unclear
    shortest: _Positive  # the lengths that the slope was measured between
    longest: _Positive
    least_promise: _Amount  # that of the broadest topics that had their say in it


class Calibration(_Measured):
    words: dict[str, Scale] = {}  # by modality. Without the main one, there were too few documents to judge by.
    kinship: Scale | None = None  # of the main modality's known words: how far they are of one subject
    vectors: Scale | None = None
    prior_words: _Amount = 0  # α: a document of n distinct words is sure of a topic by at most n / (n + α)
