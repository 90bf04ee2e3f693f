"""What `build --dry-run` prints."""

from collections import Counter

from epiqal.run_folder import refuse
from epiqal.words import counted
from pipelines.dry_run import Preview
from ray_app.console import results
from ray_app.display import table, tally


def show_preview(preview: Preview) -> None:
    shards = preview.shards
    results.print(
        f"{counted(shards.articles, 'article')}, {shards.with_discussion} with a separable Discussion, "
        f"about {shards.tokens:,} tokens in all."
    )
    if shards.skipped:
        results.print(f"Left out: {tally(Counter(drop.reason for drop in shards.skipped))}.")
    where = f", if there were a node with {preview.assumed_node}" if preview.assumed_node else ""
    turns = table(f"\nTurns{where}", "turn", "stage and model", "replicas", "each takes")
    for number, turn in enumerate(preview.turns, 1):
        for stop in turn:
            turns.add_row(str(number), stop.label, str(stop.replicas), str(stop.demand))
    results.print(turns)
    models = table(
        "Estimate, before early stops and cached replies",
        *("model", "requests", "prompt tokens computed", "tokens generated", "weights", "download"),
    )
    for model in preview.models:
        cost = model.estimate
        models.add_row(
            model.name,
            *(f"{count:,.0f}" for count in (cost.requests, cost.computed_tokens, cost.generated_tokens)),
            f"{model.weights_gb:.1f} GB" if model.weights_gb else "-" if model.obtainable is None else "unknown",
            {True: "yes", False: "NO", None: "-"}[model.obtainable],
        )
    results.print(models)
    if preview.gpu_gb:
        results.print(f"Weights were checked against the smallest GPU, of {preview.gpu_gb:.0f} GB.")
    elif any(stop.demand.gpus for turn in preview.turns for stop in turn):
        results.print("No GPU's memory could be read, so the weights were not checked against it.")
    if projection := preview.projection:
        results.print(
            f"From the pilot of {counted(projection.pilot_articles, 'article')} in this folder: about "
            f"{projection.model_hours:.2f} hours of model time, {projection.kept_items} kept items "
            f"and {projection.waiting_options} options waiting for a person."
        )
    else:
        results.print("For hours and yield, run a pilot in this folder (--limit 20), then this again.")
    refuse(preview.faults)
