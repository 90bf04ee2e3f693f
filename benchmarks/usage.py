"""The CPU time and memory that a run takes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


def cpu_seconds() -> float:
    driver, total = psutil.Process(), 0.0
    for process in (driver, *driver.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # its own, and that of its children that have ended
    return total


@contextmanager
def memory_samples() -> Iterator[list[int]]:
    driver, finished = psutil.Process(), threading.Event()
    samples = [driver.memory_info().rss]

    def sample() -> None:
        while not finished.wait(0.02):
            samples.append(driver.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        yield samples
    finally:
        finished.set()
