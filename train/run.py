"""`epiqal train`, from the data to the adapter and its card."""

import importlib.util
from collections.abc import Sequence

from epiqal.adapter_info import INFO_FILE, AdapterInfo, Task
from epiqal.engines.loading import Model, installation_fault, pin
from epiqal.errors import UserError, missing_extra
from epiqal.hashing import digest
from epiqal.progress import Progress, Watcher
from epiqal.prompting import Prompts
from epiqal.provenance import Provenance
from epiqal.resources import Resources, fit
from epiqal.run_folder import RunFolder, refuse
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.stored import write_lines, write_stored
from epiqal.training.card import Trained, model_card
from epiqal.training.encoding import LessonEncoder
from epiqal.training.splits import Corpus, Split, read_split, store_splits
from epiqal.words import counted
from train.feeding import feed
from train.finishing import compare, in_own_process, merge, score_held_out
from train.recipe import BEST, HISTORY, History, Recipe
from train.workers import run_workers

_TEMPLATES: dict[Task, str] = {"evaluator": "evaluator.j2", "public-model": "answer.j2"}
_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_config.json")
_OUR_NAMES = {*_ADAPTER_FILES, INFO_FILE, "README.md", "merged"}


def train(
    task: Task,
    data: Location,
    config: Config,
    out: Location,
    nodes: Sequence[Resources],
    watch: Watcher,
    faults: Sequence[str] = (),
) -> Trained:
    """`faults` are those that the caller has found in the cluster, to be reported with any others."""
    folder = RunFolder(out / "training", "training")
    _refuse_foreign(out, folder)
    base = _base_model(config, folder, nodes, faults)
    settings, spec = config.training, base.spec
    sources = Prompts.load(config.prompts).sources
    info = AdapterInfo(
        task=task,
        base_model=spec.model,
        base_revision=spec.revision,
        chat_template_args=spec.template_args,
        context_tokens=spec.context_tokens,
        document_tokens=settings.document_tokens,
        prompts={name: sources[name] for name in ("preamble.j2", _TEMPLATES[task])},
    )
    LessonEncoder(spec, info, config.seed)  # refuses a base that cannot be trained
    with folder.in_use(config, {base.name: base}):
        watch(Progress("reading the data"))
        corpus = store_splits(task, data, config, folder)
        epochs: dict[Split, int] = {"train": settings.epochs, "validation": 1}
        feeds = {split: feed(folder, split, spec, info, config.seed, count) for split, count in epochs.items()}
        for split, fed in feeds.items():
            corpus.left_out[f"{split} items whose answer would be cut off"] = corpus.sizes[split].items - fed.examples
        _warn(task, corpus, watch)

        recipe = Recipe(spec, settings, config.seed, feeds["train"].examples)
        name = digest(corpus.digest, base.identity, info.model_dump(), _what_shapes_weights(recipe))
        datasets = {str(split): fed.dataset for split, fed in feeds.items()}
        each = _worker_demand(config, nodes)
        watch(Progress(f"starting {settings.workers} worker{'s' * (settings.workers > 1)}, once each can have {each}"))
        checkpoint = run_workers(recipe, datasets, int(each.cpus), folder.root / "checkpoints", name, watch)

        tuned = pin(base.name, spec.model_copy(update={"adapter": (checkpoint / BEST).uri}), spec.revision)
        demand = Resources.of_model(spec, nodes)
        watch(Progress("scoring the base and the tuned model on held-out articles"))
        # Only the end of its process is sure to free what vLLM holds.
        turns = [[base], [tuned]] if spec.engine == "vllm" else [[base, tuned]]
        outcomes = [
            outcome
            for models in turns
            for outcome in in_own_process(score_held_out, models, config, info, folder, **vars(demand))
        ]
        calibration, results = compare(info, *outcomes)
        corpus.left_out["test items that could not be scored"] = sum(not each.given for each in outcomes[1]["test"])
        trained = Trained(
            **dict(info) | {"calibration": calibration, "trained_on": sorted(corpus.trained_on)},
            seed=config.seed,
            settings=settings,
            data=corpus.sizes,
            left_out=+corpus.left_out,
            validations=History.model_validate_json((checkpoint / HISTORY).read()).validations,
            results=results,
            versions=Provenance.now(None).versions,
        )
        _publish(trained, checkpoint / BEST, folder, out)
        if settings.merge:
            watch(Progress("merging the adapter into its base"))
            in_own_process(merge, tuned.spec, out / "merged", cpus=1)
            for shared in (INFO_FILE, "README.md"):
                (out / shared).copy_to(out / "merged" / shared)
        for other in (folder.root / "checkpoints").children():
            if other.name != name:
                other.delete()
    return trained


def _refuse_foreign(out: Location, folder: RunFolder) -> None:
    if out.is_file():
        raise UserError(f"{out} is a file, where a folder is needed")
    names = {child.name for child in out.children()}
    if "run.json" in names:
        raise UserError(f"{out} holds a build or an evaluation; give the training its own folder")
    if not (folder.root / "run.json").is_file() and (taken := names & _OUR_NAMES):
        raise UserError(f"{out} is not a training's folder, and its {min(taken)} would be overwritten")
    folder.check()


def _worker_demand(config: Config, nodes: Sequence[Resources]) -> Resources:
    """Workers with no GPU share out the CPUs evenly."""
    spec, workers = config.models[config.training.model or ""], config.training.workers
    if spec.gpu_count:
        return Resources(1, 1)
    sizes = range(int(max(node.cpus for node in nodes)), 0, -1)
    return Resources(0, spec.cpus or next((n for n in sizes if fit([Resources(0, n)] * workers, nodes)), 1))


def _base_model(config: Config, folder: RunFolder, nodes: Sequence[Resources], found: Sequence[str]) -> Model:
    """Pinned, once all that would stop the training has been looked for."""
    name, workers = config.training.model, config.training.workers
    if name is None:
        raise UserError("training.model is not set: name the base model, which is one of `models`")
    spec, demand = config.models[name], _worker_demand(config, nodes)
    models, faults = folder.pin_models(config, [name])
    if not spec.has_weights or spec.adapter or spec.quantization:
        faults.append(f"training.model: {name} must be on vllm or transformers, with no adapter or quantization")
    if not fit([demand] * workers, nodes) or not fit([Resources.of_model(spec, nodes)], nodes):
        held = Resources(sum(node.gpus for node in nodes), sum(node.cpus for node in nodes))
        faults.append(f"training.workers is {workers}, each needing {demand}, but the cluster has {held}")
    refuse([*faults, *found])
    return models[name]


def lacking(config: Config) -> list[str]:
    """What this machine would need installed, to be a worker."""
    lacks_deepspeed = config.training.strategy != "ddp" and importlib.util.find_spec("deepspeed") is None
    spec = config.models.get(config.training.model or "")
    return [
        fault for fault in (spec and installation_fault(spec), lacks_deepspeed and missing_extra("deepspeed")) if fault
    ]


def _what_shapes_weights(recipe: Recipe) -> object:
    return recipe.seed, recipe.examples, bool(recipe.spec.gpu_count), recipe.settings.model_dump(exclude={"merge"})


def _warn(task: Task, corpus: Corpus, watch: Watcher) -> None:
    sizes = ", ".join(
        f"{split} {counted(size.items, 'item')} of {counted(size.articles, 'article')}"
        for split, size in corpus.sizes.items()
    )
    watch(Progress(f"split: {sizes}"))
    for cause, count in (+corpus.left_out).items():
        watch(Progress(f"warning: left out {count} {cause}"))
    if corpus.sizes["test"].articles < 20:
        watch(Progress("warning: with fewer than 20 test articles, the held-out results will say little"))
    if task == "public-model" and not corpus.sizes["train"].items_with_no_answer:
        watch(Progress("warning: every training item has a correct option, so the model will not learn to abstain"))


def _publish(trained: Trained, adapter: Location, folder: RunFolder, out: Location) -> None:
    """The config goes first and comes back last, so that a mixture of an old and a new adapter never loads."""
    weights, config = _ADAPTER_FILES
    (out / config).delete()
    (out / "merged").delete()
    (adapter / weights).copy_to(out / weights)
    write_stored(out / INFO_FILE, trained)
    (out / "README.md").write(model_card(trained))
    held_out = (lesson.as_item() for shard in read_split(folder, "test") for lesson in shard)
    write_lines(folder.root / "held-out.jsonl", held_out)
    (adapter / config).copy_to(out / config)
