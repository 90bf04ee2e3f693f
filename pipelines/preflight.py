"""Find all that would stop a run, before any weights load."""

import uuid
from collections.abc import Sequence

import ray

from epiqal.engines.loading import installation_fault
from epiqal.engines.spec import ModelSpec
from epiqal.jobs import Job
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from pipelines.placement import unplaceable
from pipelines.turns import cluster_nodes, on_node


def cluster_faults(jobs: Sequence[Job], specs: Sequence[ModelSpec], folder: RunFolder) -> list[str]:
    faults = unplaceable(jobs, cluster_nodes())
    nodes = [node for node in ray.nodes() if node["Alive"]]
    if len(nodes) == 1:
        found = [installation_fault(spec) for spec in specs]
    else:
        # A head node need not have what the workers have.
        largest = max(nodes, key=lambda node: (node["Resources"].get("GPU", 0), node["Resources"].get("CPU", 0)))
        ask = on_node(largest["NodeID"], installation_fault)
        found = ray.get([ask.remote(spec) for spec in specs])
        faults += _unshared(folder, [node["NodeID"] for node in nodes])
    return faults + list(dict.fromkeys(fault for fault in found if fault))


def _unshared(folder: RunFolder, node_ids: Sequence[str]) -> list[str]:
    """A local path will do if it is a mount that every node has."""
    if not folder.root.is_local:
        return []
    probe = folder.root / f".probe-{uuid.uuid4().hex}"
    probe.write("")
    try:
        seen = ray.get([on_node(node_id, Location.is_file).remote(probe) for node_id in node_ids])
    finally:
        probe.delete()
    return [] if all(seen) else [f"{folder.root} is not on every node: use a shared mount or a URI such as s3://..."]
