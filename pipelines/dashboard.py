"""Counters for Ray's metrics endpoint. The driver keeps them, since an actor's would end with its turn."""

from functools import cache

from ray.util.metrics import Counter

from epiqal.jobs import Tally
from epiqal.waves import Usage

_OF_MODELS = {
    "requests": "Requests that a model has answered",
    "prompt_tokens": "Prompt tokens sent to a model",
    "cached_tokens": "Prompt tokens that a model found in its prefix cache",
    "generated_tokens": "Tokens that a model has written",
}
_OF_STAGES = {
    "articles": "Articles that have passed a stage",
    "items": "Items that have passed a stage",
    "votes": "Votes cast in a stage",
}


@cache
def _counter(name: str) -> Counter:
    tag = "model" if name in _OF_MODELS else "stage"
    return Counter(f"epiqal_{name}", (_OF_MODELS | _OF_STAGES)[name], (tag,))


def count_usage(model: str, now: Usage, before: Usage) -> None:
    for name in _OF_MODELS:
        if gain := getattr(now, name) - getattr(before, name):
            _counter(name).inc(gain, {"model": model})


def count_work(stage: str, tally: Tally) -> None:
    for name in _OF_STAGES:
        if gain := getattr(tally, name):
            _counter(name).inc(gain, {"stage": stage})
