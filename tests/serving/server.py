"""`epiqal serve` in a process of its own."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import psutil

from tests.servers import free_port


@dataclass
class Served:
    url: str
    process: subprocess.Popen

    def replicas(self):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if "ServeReplica:epiqal-evaluator:Evaluator" in " ".join(child.cmdline()) else []
        return found


@contextmanager
def running(adapter, *changes, **popen):
    port = free_port()
    settings = [part for change in changes for part in ("--set", change)]
    command = [sys.executable, "-P", "-m", "ray_app.cli", "serve", adapter, "--port", str(port), *settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            assert "Serving at" in process.stdout.readline()
            served = Served(f"http://127.0.0.1:{port}", process)
            while httpx.get(f"{served.url}/readyz").status_code != 200:
                time.sleep(0.2)
            yield served
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
