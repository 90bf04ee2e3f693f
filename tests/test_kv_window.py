"""The runner keeps as many articles in flight as the engine's KV cache holds, and no more."""

import pytest

from benchmarks.engines import CountingEngine
from tests import scripted

pytestmark = pytest.mark.model  # for its tokenizer
SENTENCE = "The attack rate in ward {} was {}% among the households that drew their water from the wells. "


class Small(CountingEngine):
    def say(self, request, sample):
        return scripted.reply_to(request.prompt)


class Secretive(Small):
    """The same cache, of which it does not tell the size."""

    def __init__(self, spec):
        super().__init__(spec)
        del self.cache_tokens


def totals(bench, engine):
    articles = []
    for number in range(16):
        short = scripted.article(number, sentences=20)
        filler = "\n\n" + "".join(SENTENCE.format(ward, number) for ward in range(250))
        masked = short.masked_text + filler
        articles.append(short.model_copy(update={"masked_text": masked, "text": f"{masked}\n\n{short.withheld}"}))
    CountingEngine.totals.clear()
    writer = {"model": engine, "engine": f"{__name__}:{engine}", "engine_args": {"blocks": 3000}}
    bench.build(articles, models={"writer": writer}, checking={"models": ["writer"]})
    return CountingEngine.totals.copy()


def test_a_small_kv_cache_is_kept_full_and_no_article_is_read_twice(bench):
    bounded, unbounded = totals(bench, "Small"), totals(bench, "Secretive")
    assert bounded["most articles in a step"] >= 4
    assert bounded["document tokens computed"] <= 1.1 * bounded["floor"]
    assert unbounded["document tokens computed"] > 2 * unbounded["floor"]
