"""The CPU time and memory that a run takes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


def cpu_seconds() -> float:
    """Of the whole machine, which must be otherwise idle: the time of a Ray worker that has ended is nobody's."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _own_memory(process: psutil.Process) -> int:
    """Less the pages of mapped files: the kernel drops idle ones, which would hide the growth of a long run."""
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


@contextmanager
def memory_samples(*, with_children: bool = False) -> Iterator[list[int]]:
    """Of this process; or the proportional memory of it and all that it started, which is slow to read."""
    driver, finished = psutil.Process(), threading.Event()
    samples = [_own_memory(driver)]

    def sample() -> None:
        while not finished.wait(3 if with_children else 0.1):
            with suppress(psutil.Error):
                if with_children:
                    samples.append(sum(each.memory_full_info().pss for each in (driver, *driver.children(True))))
                else:
                    samples.append(_own_memory(driver))

    threading.Thread(target=sample).start()
    try:
        yield samples
    finally:
        finished.set()
