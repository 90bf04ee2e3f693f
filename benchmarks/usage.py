"""The CPU time and memory that a run takes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


def cpu_seconds() -> float:
    """Of the whole machine, which must be otherwise idle: the time of a Ray worker that has ended is nobody's."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


@contextmanager
def memory_samples(*, with_children: bool = False) -> Iterator[list[int]]:
    """Of this process; or the proportional memory of it and all that it started, which is slow to read."""
    driver, finished = psutil.Process(), threading.Event()
    samples = [driver.memory_info().rss]

    def sample() -> None:
        while not finished.wait(3 if with_children else 0.1):
            with suppress(psutil.Error):
                if with_children:
                    samples.append(sum(each.memory_full_info().pss for each in (driver, *driver.children(True))))
                else:
                    samples.append(driver.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        yield samples
    finally:
        finished.set()
