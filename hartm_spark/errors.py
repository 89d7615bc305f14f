"""What users are told, as data: errors, and the options that a message names.

`str()` gives Python's spelling, such as `max_words=5`. The command line spells the same option `--max-words 5`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Self

_ARGUMENTS = {"out": "path"}  # where Python's name for an option differs


@dataclass(frozen=True)
class Option:
    """A setting or a command's argument, by its name with underscores, and perhaps a value to give it."""

    name: str
    value: object = None

    def __str__(self) -> str:
        name = _ARGUMENTS.get(self.name, self.name)
        return name if self.value is None else f"{name}={self.value!r}"


Spelling = Callable[[Option], str]


@dataclass(frozen=True, init=False)
class Message:
    """Words with options among them, as in `Message("choose another ", Option("out"))`. Words are never respelled."""

    parts: tuple["Words", ...]

    def __init__(self, *parts: "Words") -> None:
        object.__setattr__(self, "parts", parts)

    def __str__(self) -> str:
        return spelled(self, str)


class InputError(ValueError):
    """Bad input, settings or paths. The commands exit with status 2.

    `cause` says what is wrong, `place` in which file or row, and `cure` what to do about it.
    """

    def __init__(self, cause: "Words", *, place: object = None, cure: "Words | None" = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = None if place is None else _shown(place)
        self.cure = cure

    def __str__(self) -> str:
        return spelled(self, str)

    @property
    def parts(self) -> tuple["Words", ...]:
        place = (self.place, ": ") if self.place else ()
        cure = ("; ", self.cure) if self.cure else ()
        return (*place, self.cause, *cure)

    def at(self, place: object) -> Self:
        """This error, placed there unless it has a place already."""
        self.place = self.place or _shown(place)
        return self


class NothingToLearnError(InputError):
    """An input has documents, but none that could change a model."""


class NoDocumentsError(InputError):
    """An input is missing, or holds no documents. A scheduled run skips such an interval."""


Words = str | Option | Message | InputError


def spelled(words: Words, spelling: Spelling) -> str:
    if isinstance(words, str):
        return words
    if isinstance(words, Option):
        return spelling(words)
    return "".join(spelled(part, spelling) for part in words.parts)


def _shown(place: object) -> str:
    """Python's paths and Spark's travel as file: URLs, which the user never typed."""
    return str(place).removeprefix("file://")


def damaged(path: object, reason: object) -> InputError:
    return InputError(f"the file is cut short or damaged: {reason}", place=path)


def listing(names: Iterable[object], most: int = 30) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [str(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "") if shown else "none"
