"""The EpiQAL authors' final_qa.json."""

import json
from collections.abc import Sequence

from epiqal.export.folder import export_folder, subset_names
from epiqal.items import Item
from epiqal.storage import Location


def export_final_qa(items: Sequence[Item], out: Location) -> None:
    """One file if `out` ends in .json. Otherwise, as the authors have it, a folder for each subset."""
    if out.name.lower().endswith(".json"):
        _write(items, out)
        return
    with export_folder(out, "epiqal") as folder:
        for subset, name in subset_names(item.subset for item in items).items():
            file = folder.file(f"{name}/final_qa.json" if subset else "final_qa.json")
            _write([item for item in items if item.subset == subset], file)


def _write(items: Sequence[Item], file: Location) -> None:
    rows = [
        {
            "idx": item.id,
            "paragraph": item.document,
            "question": item.question,
            "choices": [{"Index": place, "Option": option} for place, option in enumerate(item.options)],
            "ref_answers": [str(place) for place in item.answer],
        }
        for item in items
    ]
    file.write(json.dumps(rows, indent=1) + "\n")
