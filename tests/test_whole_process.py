"""The installed command in a process of its own, which starts its own Ray."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import scripted

pytestmark = pytest.mark.ray
EPIQAL = [sys.executable, "-m", "ray_app.cli"]


def users_environment(home):
    """Nothing that would quieten Ray or vLLM on the product's behalf."""
    home.mkdir()
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")}
    return kept | {"HOME": str(home), "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}


def traced(command, folder, **variables):
    """Run under strace, and give the addresses that any process connected or sent to."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    trace = folder / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect", "-o", trace]
    done = subprocess.run(
        [*strace, *command],
        env=users_environment(folder / "home") | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text())), done


LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_a_local_build_connects_only_to_loopback(bench):
    articles = scripted.write_articles(bench.folder / "articles.jsonl", range(2))
    command = [
        *EPIQAL,
        "build",
        articles,
        "--config",
        bench.config_file(checking={"models": ["writer"]}),
        "--out",
        bench.run,
    ]
    addresses, done = traced(command, bench.folder)
    assert addresses and addresses <= LOOPBACK
    assert not (bench.folder / "home/ray_bootstrap_config.yaml").exists()
    assert not re.search("Warning|WARNING|INFO|Traceback", done.stdout + done.stderr)


@pytest.mark.slow
def test_models_get_only_the_gpus_in_cuda_visible_devices(bench):
    articles = scripted.write_articles(bench.folder / "articles.jsonl", range(1))
    models = {name: bench.model(name, gpus=1) for name in ("writer", "first")}
    config = bench.config_file(models=models, checking={"models": ["writer", "first"]})
    with_pretend_gpus = "from ray_app import cli, connection\nwith connection.connect(num_gpus=2): cli.main()"
    command = [sys.executable, "-c", with_pretend_gpus, "build", articles, "--config", config, "--out", bench.run]
    subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": "3,5"}, check=True)
    assert sorted(call["gpus"] for call in scripted.read_log(bench.log) if call["kind"] == "load") == ["3", "5"]
