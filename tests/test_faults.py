"""Whatever stops a build, the resumed one gives the same benchmark and repeats at most one wave of each article."""

import contextlib
import json
import random
import signal
import subprocess
import threading
import time

import psutil
import pytest

from epiqal.errors import EpiqalError, UserError
from tests import scripted
from tests.gate import LARGEST_WAVE, gated_model
from tests.test_whole_process import EPIQAL


@pytest.fixture
def gate(bench):
    with gated_model(bench) as gate:
        yield gate


@contextlib.contextmanager
def building(gate, articles):
    bench = gate.bench
    file = scripted.write_articles(bench.folder / "articles.jsonl", range(articles))
    command = [*EPIQAL, "build", file, "--config", bench.config_file(**gate.changes()), "--out", bench.run]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        yield process


def stop(process, sent):
    """Gives what it said. Whatever it leaves running is ended too."""
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(sent)
    process.wait(90)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    return process.stderr.read()


@pytest.mark.ray
@pytest.mark.parametrize(
    "sent", [signal.SIGKILL, signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)], ids=lambda s: s.name
)
def test_a_stopped_driver(gate, sent):
    expected = gate.unbroken(6)
    gate.close_after(60)
    # A shell ignores SIGINT for what it runs in the background, and children inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with building(gate, 6) as process:
        signal.signal(signal.SIGINT, previous)
        gate.wait_until_stalled(process)
        with pytest.raises(UserError, match=f"in use by process {process.pid}"):
            gate.build(6)
        said = stop(process, sent)
    assert sent == signal.SIGKILL or ("run the same command" in said and "Traceback" not in said), said
    gate.open()
    assert gate.build(6) == expected and gate.repeated() <= LARGEST_WAVE


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_driver_killed_at_twenty_seeded_moments(gate):
    """Most are at a request; every fourth is at a time, so as to fall in start-up, the ingest or the replay."""
    expected, moments = gate.unbroken(30), random.Random(0)
    for number in range(20):
        before = gate.repeated()
        gate.close_after(moments.randint(1, 40))
        with building(gate, 30) as process:
            if number % 4:
                gate.wait_until_stalled(process)
            else:
                time.sleep(moments.uniform(3, 10))
            stop(process, signal.SIGKILL)
        gate.open()
        time.sleep(0.1)
        assert gate.repeated() - before <= LARGEST_WAVE
    before = gate.repeated()
    with building(gate, 30) as process:
        assert process.wait() == 0
    assert (gate.bench.run / "benchmark.jsonl").read_bytes() == expected and gate.repeated() - before <= LARGEST_WAVE


def test_a_killed_engine_actor(gate, bench, cluster, epiqal):
    expected = gate.unbroken(4)
    gate.close_after(30)

    def kill_the_actor():
        while len(gate.server.calls) <= gate.limit:
            time.sleep(0.02)
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "write-check writer" in " ".join(child.cmdline()):
                    child.kill()
        gate.open()

    threading.Thread(target=kill_the_actor, daemon=True).start()
    file = scripted.write_articles(bench.folder / "articles.jsonl", range(4))
    config = bench.config_file(**gate.changes(), articles_per_shard=1)
    assert epiqal("build", file, "--config", config, "--out", bench.run).code == 0
    assert json.loads((bench.run / "stats.json").read_text())["models"]["writer"]["loads"] == 2
    assert (bench.run / "benchmark.jsonl").read_bytes() == expected and gate.repeated() <= LARGEST_WAVE


def test_a_cache_file_cut_short(gate, bench):
    expected = gate.build(4)
    file = max((bench.run / "replies").rglob("*.json"), key=lambda file: file.stat().st_size)
    file.write_bytes(file.read_bytes()[:100])
    assert gate.build(4) == expected and 0 < gate.repeated() <= LARGEST_WAVE


@pytest.mark.parametrize("kilobytes", [8, 40, 100, 140, 160])
def test_a_full_disk(gate, bench, kilobytes):
    expected = gate.unbroken(6)
    bench.run.mkdir()
    if subprocess.run(f"mount -t tmpfs -o size={kilobytes}k none {bench.run}", shell=True, check=False).returncode:
        pytest.skip("needs the right to mount a folder")
    try:
        with pytest.raises(UserError, match="No space left on device"):
            gate.build(6)
        subprocess.run(["mount", "-o", "remount,size=20m", bench.run], check=True)
        assert gate.build(6) == expected and gate.repeated() <= LARGEST_WAVE
    finally:
        subprocess.run(["umount", "--lazy", bench.run], check=True)


def test_an_endpoint_that_is_away_for_a_moment_is_waited_for(gate):
    expected = gate.unbroken(4)
    gate.close_after(30, hang_up=True)
    threading.Timer(2, gate.open).start()
    assert gate.build(4) == expected and not gate.repeated() and len(gate.server.calls) > 2 * len(gate.answered)


def test_an_endpoint_that_is_away_for_longer_stops_the_build(gate):
    expected = gate.unbroken(20)
    gate.close_after(30, hang_up=True)
    with pytest.raises(EpiqalError, match="requests in a row"):
        gate.build(20, retries=0)
    gate.open()
    assert gate.build(20) == expected and not gate.repeated()
