"""What the cluster has or can grow to, and whether its nodes see the user's paths."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import ray

from epiqal.engines.spec import ModelSpec
from epiqal.resources import Resources
from epiqal.run_folder import refuse
from epiqal.storage import Location

_MOST_NODES = 256  # of a node type that has no limit
_NETWORK_MOUNTS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "glusterfs", "wekafs", "fuse.")
_JOB_FOLDER = "/runtime_resources/working_dir_files/"


def live_nodes() -> dict[str, Resources]:
    return {node["NodeID"]: _resources(node["Resources"]) for node in ray.nodes() if node["Alive"]}


def cluster_nodes() -> list[Resources]:
    """The nodes that are up, and those that an autoscaler may add."""
    nodes = list(live_nodes().values())
    # Ray has no public call for this; Ray Data reads it in the same way.
    config = ray._private.state.state.get_cluster_config()
    unmatched = list(nodes)
    for group in config.node_group_configs if config else ():
        for _ in range(min(group.max_count, _MOST_NODES) if group.max_count >= 0 else _MOST_NODES):
            if (node := _resources(group.resources)) in unmatched:
                unmatched.remove(node)
            elif node != Resources():
                nodes.append(node)
    return nodes


def _resources(amounts: Any) -> Resources:
    return Resources(amounts.get("GPU", 0), amounts.get("CPU", 0))


def on_node(node_id: str, function_or_class: Any) -> Any:
    return ray.remote(num_cpus=0, label_selector={"ray.io/node-id": node_id})(function_or_class)


def model_files(specs: Sequence[ModelSpec]) -> list[Location]:
    """A file of each model or adapter that is a folder, and not a name on the hub."""
    bases = [Location.of(spec.model) / "config.json" for spec in specs if spec.has_weights]
    adapters = [Location.of(spec.adapter) / "adapter_config.json" for spec in specs if spec.adapter]
    return [file for file in (*bases, *adapters) if file.is_file()]


def unshared(written: Location | None, read: Sequence[Location] = ()) -> list[str]:
    """Faults for the folder and files that a worker would not find. A local path will do if every node mounts it."""
    if written and written.is_local and _JOB_FOLDER in written.path:
        return [f"{written} is in the job's working folder, which Ray deletes: give an absolute path or a URI"]
    places = [place for place in (written, *read) if place and place.is_local]
    if not places or len(cluster_nodes()) == 1:
        return []
    node_ids = list(live_nodes())
    probe = written / f".probe-{uuid.uuid4().hex}" if written and written.is_local else None

    def is_shared(place: Location) -> bool:
        if len(node_ids) == 1:  # no worker is up to be asked
            return _JOB_FOLDER in place.path or _is_network_mount(place.path)
        file = probe if probe and place is written else place
        return all(ray.get([on_node(node_id, Location.is_file).remote(file) for node_id in node_ids]))

    if probe:
        probe.write("")
    try:
        hidden = [place for place in places if not is_shared(place)]
    finally:
        if probe:
            probe.delete()
    return [f"{place} is not on every node: use a shared mount or a URI such as s3://..." for place in hidden[:3]]


def refuse_unshared(written: Location | None, read: Sequence[Location]) -> None:
    refuse(unshared(written, read))


def _is_network_mount(path: str) -> bool:
    mounts = [
        mount for mount in psutil.disk_partitions(all=True) if Path(path).resolve().is_relative_to(mount.mountpoint)
    ]
    return bool(mounts) and max(mounts, key=lambda mount: len(mount.mountpoint)).fstype.startswith(_NETWORK_MOUNTS)
