"""Find all that would stop a run, before any weights load."""

from collections.abc import Sequence

from epiqal.engines.loading import installation_fault
from epiqal.engines.spec import ModelSpec
from epiqal.jobs import Job
from epiqal.run_folder import RunFolder
from pipelines.cluster import ask_a_worker, cluster_nodes, model_files, unshared
from pipelines.placement import unplaceable


def cluster_faults(jobs: Sequence[Job], specs: Sequence[ModelSpec], folder: RunFolder) -> list[str]:
    lacking = ask_a_worker(lambda: list(dict.fromkeys(filter(None, map(installation_fault, specs)))))
    return unplaceable(jobs, cluster_nodes()) + unshared(folder.root, model_files(specs)) + lacking
