"""Sample one-token choices from their log-probabilities, so that several votes cost one pass of the model."""

import math
import random
from bisect import bisect_left
from itertools import accumulate

from epiqal.engines.base import Request


def draw(request: Request, logprobs: dict[str, float]) -> list[str]:
    """`request.n` choices, at its temperature and top_p. Each has its own seed, as a sample of a longer reply does."""
    ranked = sorted(logprobs, key=lambda choice: -logprobs[choice])
    if request.temperature == 0:
        return ranked[:1] * request.n
    best = logprobs[ranked[0]]
    totals = list(accumulate(math.exp((logprobs[choice] - best) / request.temperature) for choice in ranked))
    kept = bisect_left(totals, request.top_p * totals[-1]) + 1
    return [
        random.Random(request.seed + sample).choices(ranked[:kept], cum_weights=totals[:kept])[0]
        for sample in range(request.n)
    ]
