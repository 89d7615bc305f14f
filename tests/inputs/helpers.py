import io
from collections import Counter

from hartm_spark.inputs.records import Source
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import parse_settings


def parse(data, format, vocabulary="", **settings):
    """Read bytes or text as one file of a format, without Spark."""
    settings, reader = parse_settings(settings), READERS[format]
    source = Source(f"in.{format}", f"in.{format}", format, 0, vocabulary.encode())
    data = data if isinstance(data, bytes) else data.encode()
    parsed = reader.parse(list(reader.read(lambda: io.BytesIO(data), source, settings)), settings)
    return parsed.with_dates_settled(parsed.date_orders.to_swap())


def bags(batch):
    """Each document's id, and its counts by (modality, token)."""
    found = [Counter() for _ in range(len(batch))]
    for name, field in batch.named("text").fields.items():
        tokens = field.tokens.to_pylist()
        for row, number, count in zip(field.rows(), field.ids, field.weights(), strict=True):
            found[row][name, tokens[number]] += float(count)
    return list(zip(batch.columns["id"].to_pylist(), map(dict, found), strict=True))


def words(batch):
    """Each document's id, and its sorted distinct tokens."""
    return [(name, sorted(token for _, token in bag)) for name, bag in bags(batch)]


def rows(data, format, **settings):
    """What a reader makes of each record: its columns, its text or its BadRecord."""
    source = Source(f"in.{format}", f"in.{format}", format)
    data = data if isinstance(data, bytes) else data.encode()
    found = READERS[format].read(lambda: io.BytesIO(data), source, parse_settings(settings))
    return [{"text": one.text, **one.value} if isinstance(one.value, dict) else one.value for one in found]


def texts(data, format, **settings):
    return [row["text"] for row in rows(data, format, **settings)]
