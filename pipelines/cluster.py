"""What the cluster has or can grow to, and whether its nodes see the user's paths."""

import os
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil
import ray

from epiqal.engines.spec import ModelSpec
from epiqal.resources import Resources
from epiqal.run_folder import refuse
from epiqal.storage import Location
from epiqal.textfiles import read_yaml

_NETWORK_MOUNTS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "glusterfs", "wekafs", "fuse.")
_JOB_FOLDER = "/runtime_resources/working_dir_files/"


def live_nodes() -> dict[str, Resources]:
    return {node["NodeID"]: _resources(node["Resources"]) for node in ray.nodes() if node["Alive"]}


def cluster_nodes() -> list[Resources]:
    """The nodes that are up, and those that the autoscaler of Ray's launcher may add."""
    launched = Path.home() / "ray_bootstrap_config.yaml"  # `ray up` leaves it on the head, where jobs run
    is_launched = os.environ.get("RAY_ADDRESS", "local") not in ("", "local") and launched.is_file()
    return with_room_to_grow(list(live_nodes().values()), read_yaml(Location.of(launched)) if is_launched else {})


def with_room_to_grow(live: list[Resources], launcher: dict[str, Any]) -> list[Resources]:
    most = launcher.get("max_workers", 0)
    types = [
        each for name, each in launcher.get("available_node_types", {}).items() if name != launcher["head_node_type"]
    ]
    workers = Counter(
        _resources(each.get("resources", {})) for each in types for _ in range(each.get("max_workers", most))
    )
    absent = sorted((workers - Counter(live)).elements(), reverse=True)
    return live + absent[: max(most + 1 - len(live), 0)]


def _resources(amounts: Any) -> Resources:
    return Resources(amounts.get("GPU", 0), amounts.get("CPU", 0))


def on_node(node_id: str, function_or_class: Any) -> Any:
    return ray.remote(num_cpus=0, label_selector={"ray.io/node-id": node_id})(function_or_class)


def ask_a_worker(find_faults: Callable[[], list[str]]) -> list[str]:
    """A head node need not have what the workers have. If none is up yet, loading the model will tell."""
    if len(nodes := cluster_nodes()) == 1:
        return find_faults()
    workers = [node_id for node_id, node in live_nodes().items() if node == max(nodes)]
    return list(ray.get(on_node(workers[0], find_faults).remote())) if workers else []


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
