"""Options that several commands take."""

from typing import Annotated

import typer

ConfigName = Annotated[
    str, typer.Option("--config", metavar="NAME|FILE", help="cpu, single-gpu, two-gpu, paper, or a YAML file.")
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one config key; may be repeated.")
]
Benchmark = Annotated[str, typer.Argument(help="A run folder, an items file, or the EpiQAL authors' final_qa.json.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
