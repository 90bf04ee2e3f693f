"""The installed command in a process of its own, which starts its own Ray."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests import scripted
from tests.servers import completion, serving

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


@pytest.mark.parametrize(
    "sent", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)], ids=["killed", "ctrl-c"]
)
def test_a_build_stopped_mid_stage_resumes_to_the_same_benchmark(bench, tmp_path, sent):
    stall = True

    def respond(call):
        while stall and len(server.calls) > 60:
            time.sleep(0.05)
        return completion(*[scripted.reply_to(call.body["messages"][0]["content"])] * call.body.get("n", 1))

    with serving(respond) as server:
        remote = {"model": "m", "engine": "openai", "base_url": server.url, "articles_in_flight": 1}
        changes = {"models": {"writer": remote}, "checking": {"models": ["writer"]}}
        articles = scripted.write_articles(tmp_path / "articles.jsonl", range(6))
        command = [*EPIQAL, "build", articles, "--config", bench.config_file(**changes), "--out", bench.run]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while len(server.calls) <= 60 and process.poll() is None:
                time.sleep(0.1)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(sent)
            process.wait(60)
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
            said = process.stderr.read()
        assert sent == signal.SIGKILL or ("run the same command" in said and "Traceback" not in said)
        stall, before = False, len(server.calls)
        last = max((bench.run / "replies").rglob("*.json"), key=lambda file: file.stat().st_mtime_ns)
        last.write_bytes(last.read_bytes()[:100])

        bench.build(6, **changes)
        resumed, repeated = (bench.run / "benchmark.jsonl").read_bytes(), len(server.calls)
        shutil.rmtree(bench.run)
        bench.build(6, **changes)
        unbroken = len(server.calls) - repeated
    assert resumed == (bench.run / "benchmark.jsonl").read_bytes()
    two_waves = 2 * 16  # the one in flight, and the one whose file was cut
    assert before > 60 and repeated - unbroken <= two_waves
