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
