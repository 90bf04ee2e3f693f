"""The Ray Serve application: a gateway that speaks HTTP, in front of evaluator replicas that batch and autoscale."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray.serve import metrics
from ray.serve.exceptions import RayServeException

from epiqal.asking import Failure
from epiqal.engines.loading import Model
from epiqal.evaluator import Judgement
from epiqal.textfiles import validated
from epiqal.waves import Usage
from serve.api import make_api
from serve.schemas import Case
from serve.scorer import Scorer
from serve.settings import ServeSettings

_ATTEMPTS = 3  # scoring changes nothing, so a case whose replica died is safe to send again
_LATENCY_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120]
_TOKEN_COUNTS = ("prompt_tokens", "cached_tokens")


class Evaluator:
    def __init__(self, model: Model, batch_size: int) -> None:
        self._name = model.name
        self._counters = {
            name: metrics.Counter(f"epiqal_served_{name}", f"The endpoint's {name.replace('_', ' ')}", ("model",))
            for name in _TOKEN_COUNTS
        }
        # An engine is used from one thread, and not from the event loop, which has health checks to answer.
        self._thread = ThreadPoolExecutor(1)
        self._scorer = self._thread.submit(Scorer, model, self._count).result()
        batched: Any = self.judge
        batched.set_max_batch_size(batch_size)

    @serve.batch(batch_wait_timeout_s=0.005)
    async def judge(self, cases: list[Case]) -> list[Judgement | Failure]:
        return await asyncio.wrap_future(self._thread.submit(self._scorer.score, cases))

    async def check_health(self) -> None:
        if self._scorer.is_broken:
            raise RuntimeError("the engine failed, so this replica has to be replaced")

    def _count(self, usage: Usage) -> None:
        for name, counter in self._counters.items():
            if tokens := getattr(usage, name):
                counter.inc(tokens, {"model": self._name})


class Gateway:
    def __init__(self, evaluator: Any, settings: ServeSettings, model: str, token_hash: bytes | None) -> None:
        self._evaluator = evaluator
        self._api = make_api(self, settings, model, token_hash)
        self._application = serve.get_replica_context().app_name
        self._latency = metrics.Histogram("epiqal_score_seconds", "Time to score one case", _LATENCY_SECONDS)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api

    async def judge(self, case: Case) -> Judgement | Failure:
        started = time.monotonic()
        for _ in range(_ATTEMPTS):
            response = self._evaluator.judge.remote(case)
            try:
                judged: Judgement | Failure = await response
            except asyncio.CancelledError:
                response.cancel()
                raise
            except (ray.exceptions.RayError, RayServeException):
                await asyncio.sleep(0.5)
            else:
                self._latency.observe(time.monotonic() - started)
                return judged
        return Failure("failed", f"the evaluator's replica was lost {_ATTEMPTS} times")

    async def is_ready(self) -> bool:
        """Asked of Serve, since a call to a replica would wait behind its work."""
        status = await asyncio.to_thread(serve.status)
        deployment = status.applications[self._application].deployments[Evaluator.__name__]
        return any(state == "RUNNING" and count for state, count in deployment.replica_states.items())


def bind(settings: ServeSettings, model: Model, cpus: float) -> serve.Application:
    evaluator: Any = serve.deployment(Evaluator).options(
        ray_actor_options={"num_gpus": model.spec.gpu_count, "num_cpus": cpus},
        max_ongoing_requests=2 * settings.batch_size,
        autoscaling_config={
            "min_replicas": settings.min_replicas,
            "max_replicas": settings.max_replicas,
            "target_ongoing_requests": settings.batch_size,
        },
        health_check_period_s=2,
    )
    gateway: Any = serve.deployment(serve.ingress()(Gateway)).options(
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=2 * settings.max_pending,
        max_queued_requests=2 * settings.max_pending,
    )
    name, token_hash = f"{model.name}@{model.identity}", settings.token_hash()
    application: serve.Application = gateway.bind(
        evaluator.bind(model, settings.batch_size), settings, name, token_hash
    )
    return application


def build(args: dict[str, Any]) -> serve.Application:
    """The `import_path` of a Serve config file. It cannot see the host, so it always asks about the token."""
    settings = validated(ServeSettings, args, "args")
    model = settings.evaluator(has_gpu=ray.is_initialized() and "GPU" in ray.cluster_resources())
    return bind(settings, model, model.spec.cpus or 1)
