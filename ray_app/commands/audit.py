"""`epiqal audit`"""

import tempfile
from typing import Annotated

import typer

from epiqal import audit as auditing
from epiqal.config import load_config
from epiqal.errors import UserError
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from epiqal.stored import write_lines
from ray_app.audit_display import show_audit
from ray_app.commands.options import AsJson, Benchmark
from ray_app.connection import connect
from ray_app.display import watching


def audit(
    benchmark: Benchmark,
    config: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Also put the items, less their article, to its models.")
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="With --config: where the replies are kept.")] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="With --config: use this model.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the cues by which a benchmark can be answered without reading."""
    if (config is None) != (out is None) or (model and config is None):
        raise UserError("--config and --out go together, and --model needs both")
    audits = auditing.audit(Location.of(benchmark))
    if config and out:
        settings = load_config(config, ["evaluation.chain_of_thought=without"])
        RunFolder(Location.of(out), "audit").check()
        with tempfile.TemporaryDirectory() as scratch, connect(), watching() as watch:
            from pipelines.evaluate import evaluate

            items = Location.of(scratch) / "ablated.jsonl"
            write_lines(items, auditing.ablated(Location.of(benchmark)))
            scores = evaluate(items, settings, Location.of(out), model or [], watch, "audit")
        for score in scores:
            subset, _, view = (score.subset or "").rpartition("/")
            if subset in audits:
                audits[subset].models.setdefault(score.model, {})[view] = score.em
    if as_json:
        print(auditing.as_json(audits))
    else:
        show_audit(audits)
