"""A real Ray cluster on loopback, in a process of its own: a head with no CPUs, and workers that are added by a line.

Where it is allowed, the workers see an empty folder in place of the driver's private one.
"""

import ctypes
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.servers import free_port

_CLONE_NEWNS = 0x20000


@dataclass
class LoopbackCluster:
    process: subprocess.Popen
    variables: dict
    address: str
    dashboard: str
    metrics: list  # of each live node
    hides_private: bool

    def tell(self, **order):
        """`add` takes a node's resources; `remove` takes the number of an added node."""
        print(json.dumps(order), file=self.process.stdin, flush=True)
        self.metrics = _answer(self.process)["metrics"]

    def job(self, *arguments, wait=True):
        """Run epiqal through `ray job submit`."""
        ray = Path(sys.executable).with_name("ray")
        entry = [sys.executable, "-m", "ray_app.cli", *map(str, arguments)]
        command = [ray, "job", "submit", "--address", self.dashboard, "--", *entry]
        job = subprocess.Popen(command, env=self.variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return (job.communicate()[0], job.returncode) if wait else job


def _answer(process):
    return json.loads(next(line for line in process.stdout if line.startswith("{")))


@contextmanager
def loopback_cluster(private, **variables):
    variables = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(16).hex()} | variables
    command = [sys.executable, "-m", __name__, str(private)]
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield LoopbackCluster(process, variables, **_answer(process))
        process.stdin.close()
        process.wait(60)


def _hide(folder):
    """From the processes that this one starts from now on."""
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(_CLONE_NEWNS):
        return False
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    return True


def _metrics(cluster):
    return [f"http://127.0.0.1:{node.metrics_export_port}" for node in cluster.list_all_nodes()]


def main(private):
    from ray.cluster_utils import Cluster

    from ray_app.connection import _no_metadata_probe

    dashboard, metrics = free_port(), free_port()
    head = {"num_cpus": 0, "include_dashboard": True, "dashboard_port": dashboard, "metrics_export_port": metrics}
    head["dashboard_agent_listen_port"] = free_port()  # another Ray on this machine may hold the usual one
    with _no_metadata_probe():
        cluster = Cluster(True, head_node_args=head | {"_system_config": {"metrics_report_interval_ms": 500}})
    try:
        places = {"dashboard": f"http://127.0.0.1:{dashboard}", "metrics": _metrics(cluster)}
        print(json.dumps(places | {"address": cluster.address, "hides_private": _hide(private)}), flush=True)
        nodes = []
        for order in map(json.loads, sys.stdin):
            if "add" in order:
                ports = {"dashboard_agent_listen_port": free_port(), "metrics_export_port": free_port()}
                nodes.append(cluster.add_node(**order["add"], **ports))
            else:
                cluster.remove_node(nodes[order["remove"]], allow_graceful=False)
            print(json.dumps({"metrics": _metrics(cluster)}), flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
