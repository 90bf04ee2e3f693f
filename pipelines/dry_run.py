"""`build --dry-run`: the plan and its cost, with no model loaded and the run folder left as it was."""

import subprocess
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import ray

from epiqal.estimates import Estimate, Projection, estimate, memory_fault, project, weights_gb
from epiqal.progress import Watcher
from epiqal.resources import Resources
from epiqal.run_folder import RunFolder, refuse
from epiqal.settings import Config
from epiqal.storage import Location
from pipelines.build import Shards, make_shards, prepare
from pipelines.cluster import cluster_nodes, on_node
from pipelines.placement import Turn, demand_of, plan_turns, unplaceable


@dataclass(frozen=True)
class ModelPreview:
    name: str
    estimate: Estimate
    obtainable: bool | None  # None for a model that is called, not loaded
    weights_gb: float | None


@dataclass(frozen=True)
class Preview:
    shards: Shards
    turns: list[Turn]
    assumed_node: Resources | None  # where this cluster is too small, the node that the turns are planned for
    gpu_gb: float | None
    models: list[ModelPreview]
    projection: Projection | None
    faults: list[str]


def preview(paths: Sequence[str], config: Config, out: Location, limit: int | None, watch: Watcher) -> Preview:
    run = RunFolder(out, "build")
    prepared = prepare(config, run)
    if not config.generation.models:
        refuse(prepared.faults)
    existed = out.is_folder()
    scratch = RunFolder(out / f".dry-run-{uuid.uuid4().hex[:8]}", "build")
    try:
        shards = make_shards(paths, config, scratch, limit, watch, ignore=out)
    finally:
        (scratch.root if existed else out).delete()
    nodes, assumed = cluster_nodes(), None
    if unplaceable(prepared.jobs, nodes):
        demands = [demand_of(job, nodes) for job in prepared.jobs]
        assumed = Resources(max(demand.gpus for demand in demands), max(each.cpus for each in (*demands, *nodes)))
    gpu_gb = smallest_gpu_gb()
    faults, models = list(prepared.faults), []
    for name, cost in estimate(config, shards.articles, shards.with_discussion, shards.tokens).items():
        spec, pinned = config.models[name], prepared.models.get(name)
        weights = weights_gb(pinned.spec) if pinned and spec.has_weights else None
        models.append(ModelPreview(name, cost, pinned is not None if spec.has_weights else None, weights))
        faults += filter(None, [memory_fault(name, spec, weights, gpu_gb)])
    turns = plan_turns(prepared.jobs, [assumed] if assumed else nodes, shards.count)
    return Preview(shards, turns, assumed, gpu_gb, models, project(run, shards.articles), faults)


def smallest_gpu_gb() -> float | None:
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    found = ray.get([on_node(node, _gpu_sizes_gb).remote() for node in nodes])
    return min((size for sizes in found for size in sizes), default=None)


def _gpu_sizes_gb() -> list[float]:
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        return [float(mib) * 2**20 / 1e9 for mib in subprocess.check_output(query, text=True, timeout=20).split()]
    except (OSError, subprocess.SubprocessError, ValueError):
        return []
