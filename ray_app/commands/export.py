"""`epiqal export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from epiqal.errors import UserError
from epiqal.export.authors import export_final_qa
from epiqal.export.folder import holds_export
from epiqal.export.harnesses import export_inspect, export_lm_eval
from epiqal.export.huggingface import Documents, export_hf
from epiqal.items import Item, read_benchmark
from epiqal.roles import build_config
from epiqal.storage import Location
from epiqal.stored import write_lines
from epiqal.words import counted
from ray_app.commands.options import Benchmark
from ray_app.console import progress, results

Format = Literal["jsonl", "hf", "epiqal", "lm-eval", "inspect"]


def export(
    benchmark: Benchmark,
    format_name: Annotated[Format, typer.Option("--format", help="`epiqal` is the authors' final_qa.json.")],
    out: Annotated[
        str, typer.Option(metavar="PATH", help="A file for jsonl, a folder or a .json file for epiqal, else a folder.")
    ],
    documents: Annotated[
        Documents | None,
        typer.Option(help="For hf: which articles' text to include. By default, those whose licence allows it."),
    ] = None,
) -> None:
    """Write a benchmark for Hugging Face, lm-eval, Inspect or the EpiQAL authors' code."""
    if documents and format_name != "hf":
        raise UserError("--documents goes with --format hf; the other formats always hold the documents")
    source, target = Location.of(benchmark), Location.of(out)
    if _resolved(target) in {
        _resolved(source / name) for name in ("", "benchmark.jsonl", "items.jsonl", "final_qa.json")
    }:
        raise UserError(f"--out {target} is the benchmark itself")
    if holds_export(target) and _resolved(source).startswith(f"{_resolved(target)}/"):
        raise UserError(f"--out {target} holds the benchmark, which the export could replace")
    items = list(read_benchmark(source, Item))
    if format_name == "jsonl":
        if target.is_folder():
            raise UserError(f"{target} is a folder, and the jsonl format is a file")
        write_lines(target, items)
    elif format_name == "hf":
        withheld = export_hf(items, target, build_config(source), documents or "licensed")
        if withheld and documents != "none":
            progress.print(
                f"{withheld} of {len(items)} items have no document, since their licence is not known to allow it. "
                "If you hold the rights, pass --documents all."
            )
    else:
        {"epiqal": export_final_qa, "lm-eval": export_lm_eval, "inspect": export_inspect}[format_name](items, target)
    results.print(f"{counted(len(items), 'item')} written to {target}", soft_wrap=True)


def _resolved(place: Location) -> str:
    return str(Path(place.path).resolve()) if place.is_local else place.path.rstrip("/")
