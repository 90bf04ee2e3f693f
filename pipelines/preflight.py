"""Find all that would stop a run, before any weights load."""

from collections.abc import Sequence

import ray

from epiqal.engines.loading import installation_fault
from epiqal.engines.spec import ModelSpec
from epiqal.jobs import Job
from epiqal.run_folder import RunFolder
from pipelines.cluster import cluster_nodes, live_nodes, model_files, on_node, unshared
from pipelines.placement import unplaceable


def cluster_faults(jobs: Sequence[Job], specs: Sequence[ModelSpec], folder: RunFolder) -> list[str]:
    nodes, live = cluster_nodes(), live_nodes()
    found: list[str | None] = []
    if len(nodes) == 1:
        found = [installation_fault(spec) for spec in specs]
    elif workers := [node_id for node_id, node in live.items() if node == max(nodes)]:
        # A head node need not have what the workers have. If none is up yet, loading the model will tell.
        found = ray.get([on_node(workers[0], installation_fault).remote(spec) for spec in specs])
    lacking = list(dict.fromkeys(fault for fault in found if fault))
    return unplaceable(jobs, nodes) + unshared(folder.root, model_files(specs)) + lacking
