"""Load the endpoint on loopback with the authors' released items, against scoring their options one by one.

Usage: python -m benchmarks.serving DATA ADAPTER [ITEMS]
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from tests.serving.server import Served, running

CLIENTS = 4


def load(served: Served, name: str, cases: list[dict], clients: int, kill_after: int = 0) -> tuple[float, list]:
    def score(case: dict) -> tuple[float, list[float]]:
        sent = time.monotonic()
        reply = httpx.post(f"{served.url}/v1/score", json=case, timeout=300).raise_for_status()
        return time.monotonic() - sent, reply.json()["probabilities"]

    started = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        calls = [pool.submit(score, case) for case in cases]
        if kill_after:
            calls[kill_after].result()
            served.replicas()[0].kill()
        seconds, probabilities = zip(*(call.result() for call in calls), strict=True)
    rate = sum(map(len, probabilities)) / (time.monotonic() - started)
    p50, p99 = np.quantile(seconds, [0.5, 0.99])
    print(f"{name}: {len(cases)} requests, {rate:.2f} options a second, p50 {p50:.2f} s, p99 {p99:.2f} s", flush=True)
    return rate, [each for some in probabilities for each in some]


def main(data: str, adapter: str, items: str = "30") -> None:
    rows = map(json.loads, Path(data, "released/items/with_docs_C.jsonl").read_text("utf-8").rstrip().split("\n"))
    cases = [{key: row[key] for key in ("document", "question", "options")} for row in rows if row["kept"]]
    cases = cases[: int(items)]
    # No two options of one document are next to each other, so nothing is found in the prefix cache.
    singly = [case | {"options": case["options"][n : n + 1]} for n in range(9) for case in cases if case["options"][n:]]
    with running(adapter, "base.dtype=float32") as served:
        load(served, "warm-up", singly[-2:], 1)
        slow, _ = load(served, "one by one", singly, 1)
        fast, unbroken = load(served, f"whole items, {CLIENTS} clients", cases, CLIENTS)
        _, broken = load(served, "the same, with the replica killed", cases, CLIENTS, kill_after=len(cases) // 3)
    print(f"{fast / slow:.1f} times the options a second")
    print(f"largest change in a probability after the kill: {np.abs(np.subtract(broken, unbroken)).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
