"""The build: ingest, share the chosen articles into shards, take them through the models, and gather."""

import importlib.util
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import pyarrow as pa
import ray.data

from epiqal.article import Article
from epiqal.audit import write_audit
from epiqal.engines.loading import Model
from epiqal.errors import EpiqalError, UserError, missing_extra
from epiqal.excerpt import estimate_tokens, excerpt
from epiqal.funnel import Funnel, gather
from epiqal.hashing import digest
from epiqal.jobs import ARTICLES, FINAL, Job, Materials, build_jobs, read_shard, schedule
from epiqal.knowledge.graphs import compile_sources
from epiqal.progress import Progress, Watcher
from epiqal.prompting import Prompts
from epiqal.provenance import Provenance
from epiqal.records import Drop
from epiqal.review.store import read_verdicts
from epiqal.run_folder import RunFolder, refuse
from epiqal.settings import Config
from epiqal.storage import Location
from epiqal.stored import write_stored
from epiqal.subsets import SUBSETS
from epiqal.taxonomy import load_taxonomy
from pipelines.ingest import Entry, ingest_corpus, read_articles
from pipelines.preflight import cluster_faults
from pipelines.turns import run_jobs, shard_size


@dataclass(frozen=True)
class Prepared:
    materials: Materials
    models: dict[str, Model]
    jobs: list[Job]
    faults: list[str]


@dataclass(frozen=True)
class Shards:
    count: int
    articles: int
    with_discussion: int
    tokens: int
    skipped: list[Drop]


def build(paths: Sequence[str], config: Config, out: Location, limit: int | None, watch: Watcher) -> Funnel:
    run = RunFolder(out, "build")
    prepared = prepare(config, run)
    refuse(prepared.faults)
    with run.in_use(config, prepared.models) as invocation:
        watch(Progress("reading graphs and glossaries"))
        materials = with_knowledge(prepared.materials, out / "knowledge")
        materials = replace(materials, verdicts=read_verdicts(out))
        jobs = build_jobs(run, materials, prepared.models)
        shards = make_shards(paths, config, run, limit, watch, ignore=out)
        invocation.articles = shards.articles
        run_jobs(jobs, shards.count, run.replies, invocation.models, watch)
        watch(Progress("gathering the benchmark"))
        finished = (pair for shard in range(shards.count) for pair in read_shard(run, FINAL, shard))
        funnel = gather(config, finished, shards.skipped, out)
        write_audit(out)
        write_stored(out / "provenance.json", Provenance.now(config.prompts))
        invocation.items = {name: subset.kept for name, subset in funnel.subsets.items()}
    return funnel


def prepare(config: Config, run: RunFolder) -> Prepared:
    """Read the user's files and pin the models, collecting every fault."""
    run.check()
    faults = [f"{role}.models is empty" for role in ("generation", "checking") if not getattr(config, role).models]
    if config.generation.style == "guided" and config.options.answer_mix.several:
        faults.append("the guided style writes one correct option, so options.answer_mix.several must be 0")
    uses_gliner = config.knowledge.graphs and config.knowledge.mention_model and "B" in config.subsets
    if uses_gliner and importlib.util.find_spec("gliner") is None:
        faults.append(f"{missing_extra('gliner')} Or set knowledge.mention_model to null.")
    materials = Materials(config, Prompts.load(), load_taxonomy())
    try:
        materials = replace(materials, prompts=Prompts.load(config.prompts))
    except UserError as error:
        faults.append(str(error))
    try:
        materials = replace(materials, taxonomy=load_taxonomy(config.generation.taxonomy))
    except UserError as error:
        faults.append(str(error))
    names = [name for name, _ in schedule(config)]
    models, unpinned = run.pin_models(config, names)
    judges = [name for name in config.generation.models if name in models and models[name].is_evaluator]
    faults += [f"generation.models: {name} is an evaluator, which scores options and cannot write" for name in judges]
    jobs = build_jobs(run, materials, {name: Model(name, config.models[name], "") for name in names} | models)
    faults += cluster_faults(jobs, [config.models[name] for name in names], run) + unpinned
    return Prepared(materials, models, jobs, faults)


def with_knowledge(materials: Materials, store: Location) -> Materials:
    config = materials.config
    graphs = config.knowledge.graphs if "B" in config.subsets else []
    glossaries = config.difficulty.glossaries if config.difficulty.rounds and config.difficulty.models else []
    return replace(materials, graphs=compile_sources(graphs, store), glossaries=compile_sources(glossaries, store))


def choose(entries: Sequence[Entry], config: Config, limit: int | None) -> tuple[list[Entry], list[Drop]]:
    """A seeded sample of the eligible articles, in which a larger limit contains the smaller; and the rest."""
    needs_discussion = all(SUBSETS[name].masked for name in config.subsets)
    eligible = [entry for entry in entries if entry.has_masked_text or not needs_discussion]
    chosen = sorted(eligible, key=lambda entry: digest(config.seed, entry.id, "sample"))[:limit]
    taken = {entry.id for entry in chosen}
    left = [
        Drop(
            level="article",
            id=entry.id,
            stage="sample",
            reason="beyond_limit" if entry.has_masked_text or not needs_discussion else "no_discussion",
        )
        for entry in entries
        if entry.id not in taken
    ]
    return sorted(chosen, key=lambda entry: (entry.shard, entry.id)), left


def make_shards(
    paths: Sequence[str], config: Config, run: RunFolder, limit: int | None, watch: Watcher, *, ignore: Location
) -> Shards:
    ingested = run.root / "corpus"
    corpus = ingest_corpus(
        paths,
        ingested,
        Location.of(config.overrides) if config.overrides else None,
        lambda done, total: watch(Progress("reading articles", done, total)),
        ignore=[ignore],
    )
    skipped = [
        Drop(level="article", id=each.source, stage="ingest", reason=each.reason, detail=each.detail)
        for each in corpus.skipped
    ]
    for name in corpus.unused_overrides:
        watch(Progress(f"warning: the override {name} matched nothing"))
    chosen, left = choose(corpus.entries, config, limit)
    if not chosen:
        causes = sorted({drop.reason.replace("_", " ") for drop in skipped + left})
        raise EpiqalError(f"no article can be used ({', '.join(causes)}); see {ingested / 'sources.csv'}")
    size = shard_size(len(chosen), config.articles_per_shard)
    groups = [chosen[start : start + size] for start in range(0, len(chosen), size)]
    run.tables.delete()

    def write_shards(batch: pa.Table) -> pa.Table:
        rows = []
        for ticket in batch.to_pylist():
            whole = read_articles(ingested, [Entry(**entry) for entry in ticket["entries"]])
            kept = [excerpt(article, config.max_document_tokens) for article in whole]
            run.shard(ARTICLES, ticket["shard"]).write_rows([article.model_dump() for article in kept if article])
            rows += [_sizes(article.id, part) for article, part in zip(whole, kept, strict=True)]
        return pa.Table.from_pylist(rows)

    tickets = [{"shard": shard, "entries": [asdict(entry) for entry in group]} for shard, group in enumerate(groups)]
    dataset = ray.data.from_items(tickets, override_num_blocks=len(tickets))
    sizes = dataset.map_batches(write_shards, batch_size=1, batch_format="pyarrow").take_all()
    detail = "Not one of its paragraphs fits max_document_tokens."
    too_long = sorted(row["id"] for row in sizes if not row["tokens"])
    return Shards(
        count=len(groups),
        articles=len(sizes) - len(too_long),
        with_discussion=sum(row["masked"] for row in sizes),
        tokens=sum(row["tokens"] for row in sizes),
        skipped=skipped
        + left
        + [Drop(level="article", id=i, stage="excerpt", reason="too_long", detail=detail) for i in too_long],
    )


def _sizes(article_id: str, kept: Article | None) -> dict[str, object]:
    return {
        "id": article_id,
        "tokens": estimate_tokens(kept.text) if kept else 0,
        "masked": bool(kept and kept.withheld),
    }
