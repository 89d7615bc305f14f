"""BigARTM's protobuf messages, declared by field number, and its .batch files."""

from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats.matrices import parse_bags
from hartm_spark.inputs.opening.streams import as_input_error
from hartm_spark.inputs.records import Reader, Record, Source
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import DEFAULT_CLASS

# A star marks a repeated field. Strings are read as bytes, since proto2 does not promise that they are UTF-8.
_MESSAGES = {
    "Field": "2 token_id int32*, 3 token_count int32*, 20 token_weight float*",
    "Item": "1 id int32, 2 field Field*, 3 title bytes, 4 token_id int32*, 5 token_weight float*",
    "Batch": "1 token bytes*, 2 class_id bytes*, 3 item Item*, 4 description bytes, 6 transaction_typename bytes*",
    "FloatArray": "1 value float*",
    "IntArray": "1 value int32*",
    "TopicModel": "3 topic_name bytes*, 4 token bytes*, 5 token_weights FloatArray*, 6 class_id bytes*, "
    "8 topic_indices IntArray*",
    "DictionaryData": "2 token bytes*, 3 class_id bytes*, 5 token_tf float*, 6 token_df float*",
}
_PSEUDODOCUMENTS = b"__parent_phi_matrix_batch__"


def decode(kind: str, data: bytes, shown: str) -> Any:
    try:
        return message_factory.GetMessageClass(_pool().FindMessageTypeByName(kind)).FromString(data)
    except message.DecodeError:
        raise InputError(f"it is cut short, or is not a BigARTM {kind}", place=shown) from None


def keys_of(found: Any) -> list[tuple[str, str]]:
    """The modality and spelling of each token of a batch, a model or a dictionary."""
    modalities = [name.decode() or DEFAULT_CLASS for name in found.class_id] or [DEFAULT_CLASS] * len(found.token)
    return list(zip(modalities, (token.decode() for token in found.token), strict=True))


def batch_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    batch = decode("Batch", stream.read(), source.path)
    if batch.description == _PSEUDODOCUMENTS:
        return
    if set(batch.transaction_typename) - {b"@default_transaction"}:
        raise InputError("it holds transactions, which are not supported")
    damaged = InputError("it is damaged: its tokens, modalities and weights do not match up")
    if batch.class_id and len(batch.class_id) != len(batch.token):
        raise damaged
    with as_input_error("it holds a string that is not UTF-8"):
        keys = keys_of(batch)
        titles = [item.title.decode() for item in batch.item]
    for number, (item, title) in enumerate(zip(batch.item, titles, strict=True), 1):
        ids, counts = list(item.token_id), list(item.token_weight)
        for legacy in item.field:
            ids += legacy.token_id
            counts += legacy.token_weight or legacy.token_count
        if len(ids) != len(counts) or (ids and not 0 <= min(ids) <= max(ids) < len(keys)):
            raise damaged
        value = {"modalities": [keys[i][0] for i in ids], "tokens": [keys[i][1] for i in ids], "counts": counts}
        title = title or (str(item.id) if item.HasField("id") else None)
        yield Record(source, number, "", value | {"id": title})


BIGARTM = Reader(batch_records, parse_bags, names=r".*\.batch", binary=True, has_rows=False)


@cache
def _pool() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="bigartm.proto")
    for name, fields in _MESSAGES.items():
        declared = file.message_type.add(name=name)
        for number, label, starred in map(str.split, fields.split(", ")):
            field, kind = declared.field.add(name=label, number=int(number)), starred.rstrip("*")
            field.label = kinds.LABEL_REPEATED if starred.endswith("*") else kinds.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
