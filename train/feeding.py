"""Ray Data turns the stored lessons into examples, in an order that the seed alone decides."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import pyarrow as pa
import ray.data

from epiqal.adapter_info import AdapterInfo
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError
from epiqal.hashing import digest
from epiqal.run_folder import RunFolder
from epiqal.training.encoding import Example, LessonEncoder
from epiqal.training.splits import Split, read_lesson_file

_SCHEMA = pa.schema(
    [
        ("order", pa.string()),
        *((each.name, pa.list_(pa.float64() if each.name == "weights" else pa.int32())) for each in fields(Example)),
    ]
)


@dataclass(frozen=True)
class Feed:
    dataset: Any
    examples: int  # in one epoch


def feed(folder: RunFolder, split: Split, spec: ModelSpec, info: AdapterInfo, seed: int, epochs: int) -> Feed:
    """Materialised, because the workers may take every CPU and leave none for Ray Data."""

    def encode(batch: pa.Table) -> pa.Table:
        encoder = LessonEncoder(spec, info, seed)
        rows = [
            {"order": f"{epoch:04}{digest(seed, lesson.id, epoch)}", **asdict(example)}
            for name in batch["file"].to_pylist()
            for lesson in read_lesson_file(folder.tables / split / name)
            for epoch, example in enumerate(encoder.encode(lesson, epochs))
        ]
        return pa.Table.from_pylist(rows, _SCHEMA)

    files = [{"file": file.name} for file in (folder.tables / split).children()]
    tasks = ray.data.from_items(files, override_num_blocks=-(-len(files) // 8))
    encoded = tasks.map_batches(encode, batch_size=None, batch_format="pyarrow").materialize()
    if not (rows := encoded.count()):
        raise UserError(
            f"no item of the {split} split fits the context of {spec.model} together with its answer: "
            "lower training.document_tokens, or raise the model's context_tokens"
        )
    encoded.context.execution_options.preserve_order = True
    return Feed(encoded.sort("order").materialize(), rows // epochs)


def examples_of(batch: pa.Table) -> list[Example]:
    return [Example(**row) for row in batch.drop_columns("order").to_pylist()]
