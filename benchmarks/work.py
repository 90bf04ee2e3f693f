"""Count, and do not time, the tokens that our schedule and the paper's compute for the same articles.

Usage: python -m benchmarks.work DATA
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.engines import CountingEngine, accept_replayed_options
from benchmarks.schedules import our_config, papers_loads, replay_of, research_articles
from epiqal.article import Article
from epiqal.engines.base import generate
from epiqal.engines.spec import ModelSpec
from tests.workbench import Workbench


def count_ours(articles: list[Article], released: str, blind_errors: float) -> Counter[str]:
    CountingEngine.totals.clear()
    with tempfile.TemporaryDirectory() as folder:
        config = our_config(Path(folder))
        tree = config.model_dump(mode="json")
        for name in config.models:
            replay = replay_of(config, name, released, blind_errors)
            tree["models"][name] = {"model": name, "engine": "benchmarks.engines:CountingEngine", "engine_args": replay}
        funnel = Workbench(Path(folder)).build(articles, **tree)
    written = sum(subset.written for subset in funnel.subsets.values())
    print(f"blind errors {blind_errors:.0%}: {written} items written, {funnel.kept} kept")
    return CountingEngine.totals.copy()


def count_papers(articles: list[Article], released: str) -> Counter[str]:
    CountingEngine.totals.clear()
    with tempfile.TemporaryDirectory() as folder:
        for load in papers_loads(our_config(Path(folder)), articles, released):
            engine = CountingEngine(ModelSpec(model="any"))
            for stage in load:
                for request in stage:  # one at a time, so that each finds all that came before it cached
                    generate(engine, [request])
    return CountingEngine.totals.copy()


def main(data: str) -> None:
    articles, released = research_articles(Path(data)), str(Path(data, "released"))
    print(f"{len(articles)} articles, {sum(bool(article.withheld) for article in articles)} with a Discussion")
    accept_replayed_options()
    papers = count_papers(articles, released)
    for blind_errors in (0, 0.3):
        ours = count_ours(articles, released, blind_errors)
        for name in ("loads", "requests", "document tokens computed", "prompt tokens computed", "generated tokens"):
            print(f"  {name}: paper {papers[name]:,}, ours {ours[name]:,}, {papers[name] / ours[name]:.1f} times fewer")
        print(f"  floor: {ours['floor']:,}; ours is {ours['document tokens computed'] / ours['floor']:.3f} times that")


if __name__ == "__main__":
    main(*sys.argv[1:])
