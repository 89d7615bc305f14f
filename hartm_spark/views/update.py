"""An update in the terminal: what it did to the collection and to the topics."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from hartm_spark.analysis.changes import describe
from hartm_spark.model.record import UpdateRecord
from hartm_spark.model.review import Shift
from hartm_spark.views.tree import printable

_MOST_SHIFTS = 10  # of each level, as `compare` lists of its trends


def update_lines(update: UpdateRecord) -> Iterator[Text]:
    yield Text(_counts(update), "bold")
    yield Text()
    yield from (Text(printable(describe(change))) for change in update.changes)
    if not update.changes:
        yield Text("No topic appeared, moved, drifted or died.")
    for change in ("grew", "shrank"):
        if shifts := [shift for shift in update.review.shifts if shift.change == change]:
            legend = " (share of the earlier documents → of the new ones)"
            yield Text.assemble((f"\n{change.capitalize()}", "bold"), (legend, "dim"))
            yield from _shift_lines(shifts)
    if not update.review.shifts:
        yield Text("No topic clearly grew or shrank.")
    if update.review.evidence:
        yield Text("\nThe Changes tab of the report has documents for each.", "dim")


def _counts(update: UpdateRecord) -> str:
    documents = update.documents
    span = " to ".join(dict.fromkeys(map(str, update.review.dates)))
    others = {"came again": documents.again, "replaced": documents.replaced, "expired": documents.expired}
    parts = [f"{documents.added:,} added" + (f" ({span})" if span else "")]
    parts += [f"{count:,} {what}" for what, count in others.items() if count]
    return f"Documents: {', '.join(parts)}; {documents.total:,} in all"


def _shift_lines(shifts: list[Shift]) -> Iterator[Text]:
    for level, of_level in groupby(shifts, lambda shift: shift.level):
        own = list(of_level)
        for shift in own[:_MOST_SHIFTS]:
            figures = f"  {shift.before:5.1%} → {shift.after:5.1%}  "
            yield Text.assemble(figures, (shift.topic, "cyan"), " ", printable(shift.name))
        if len(own) > _MOST_SHIFTS:
            yield Text(f"  and {len(own) - _MOST_SHIFTS:,} more on level {level}", "dim")
