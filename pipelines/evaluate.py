"""The evaluation: every model under test is one stop on each shard's way."""

from collections import Counter
from collections.abc import Sequence

from epiqal.engines.loading import Model
from epiqal.errors import UserError
from epiqal.evaluation import (
    AnswerJob,
    changed_items,
    choose_examples,
    gather_scores,
    keep_predictions,
    shard_items,
    trained_on,
)
from epiqal.items import Item, read_benchmark
from epiqal.progress import Progress, Watcher
from epiqal.prompting import Prompts
from epiqal.roles import Builders
from epiqal.run_folder import Kind, RunFolder, refuse
from epiqal.scoring import Score
from epiqal.settings import Config
from epiqal.storage import Location
from pipelines.preflight import cluster_faults
from pipelines.turns import run_jobs, shard_size

_TRAINED_ON = (
    "warning: {name} was trained on the articles of {seen} of these {total} items, so its score will flatter it. "
    "The items that it never saw are in training/held-out.jsonl, in its folder."
)
_CHANGED = (
    "warning: {changed} of the items that were scored in {out} have changed or gone. "
    "A model that is not evaluated again loses its answers to them."
)


def evaluate(
    benchmark: Location, config: Config, out: Location, names: Sequence[str], watch: Watcher, kind: Kind = "evaluation"
) -> list[Score]:
    names = list(dict.fromkeys(names or config.evaluation.models))
    if unknown := [name for name in names if name not in config.models]:
        raise UserError(f"--model {unknown[0]}: the config's models are {', '.join(config.models)}")
    if not names:
        raise UserError("there is no model to evaluate: list some under evaluation.models, or pass --model")
    folder = RunFolder(out, kind)
    folder.check()
    items = Counter((item.subset or "all", item.article_id) for item in read_benchmark(benchmark, Item))
    if changed := changed_items(folder, benchmark):
        watch(Progress(_CHANGED.format(changed=changed, out=out)))
    prompts = Prompts.load(config.prompts)
    examples = choose_examples(benchmark, config, prompts)
    builders = Builders.of(benchmark)
    models, unpinned = folder.pin_models(config, names)
    jobs = [
        AnswerJob(
            folder, config, prompts, f"{number:02}-answer", models.get(name, Model(name, config.models[name], ""))
        )
        for number, name in enumerate(names, 1)
    ]
    refuse(cluster_faults(jobs, [config.models[name] for name in names], folder) + unpinned)
    for model in (model for model in models.values() if model.info):
        if seen := sum(trained_on(model, item) for item in read_benchmark(benchmark, Item)):
            watch(Progress(_TRAINED_ON.format(name=model.name, seen=seen, total=items.total())))
    with folder.in_use(config, models) as invocation:
        invocation.items = dict(Counter(subset for subset, _ in items.elements()))
        invocation.articles = len({article for _, article in items})
        sharded = shard_items(folder, benchmark, shard_size(invocation.articles, config.articles_per_shard))
        for job in jobs:
            job.rounds, job.examples = sharded.rounds, examples
            job.roles = builders.roles_of_model(job.model.spec.model)
        run_jobs(jobs, sharded.shards, folder.replies, invocation.models, watch)
        for job in jobs:
            keep_predictions(folder, job, sharded.shards)
        return gather_scores(folder)
