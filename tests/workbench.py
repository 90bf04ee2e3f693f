"""Run a build's own jobs in this process, with scripted models and no Ray."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from epiqal.config import load_config
from epiqal.engines.loading import pin
from epiqal.funnel import gather
from epiqal.items import Item
from epiqal.jobs import ARTICLES, FINAL, Materials, build_jobs, read_shard
from epiqal.knowledge.graphs import compile_sources
from epiqal.prompting import Prompts
from epiqal.review.store import read_verdicts
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from epiqal.taxonomy import load_taxonomy
from epiqal.waves import Runner
from tests import scripted


@dataclass
class Workbench:
    folder: Path
    calls: list = field(default_factory=list)  # of the latest build
    logged: bool = True

    @property
    def log(self):
        return self.folder / "calls.jsonl"

    @property
    def run(self):
        return self.folder / "run"

    def model(self, name, **changes):
        engine_args = ({"log": str(self.log)} if self.logged else {}) | changes.pop("engine_args", {})
        return {"model": name, "engine": "tests.scripted:Engine", "engine_args": engine_args} | changes

    def config_file(self, **changes):
        tree = {
            "subsets": ["A", "C"],
            "models": {name: self.model(name) for name in ("writer", "first", "second", "third")},
            "generation": {"models": ["writer"]},
            "checking": {"models": ["writer", "first", "second", "third"]},
            "evaluation": {"models": ["first"]},
        }
        for key, value in changes.items():
            tree[key] = tree.get(key, {}) | value if isinstance(value, dict) else value
        file = self.folder / "config.yaml"
        file.write_text(yaml.safe_dump(tree))
        return file

    def build(self, articles, **changes):
        """`articles` is a count, or a list of records."""
        articles = [scripted.article(number) for number in range(articles)] if isinstance(articles, int) else articles
        config = load_config(self.config_file(**changes))
        self.log.unlink(missing_ok=True)
        run = RunFolder(Location.of(self.run), "build")
        materials = Materials(
            config,
            Prompts.load(config.prompts),
            load_taxonomy(config.generation.taxonomy),
            compile_sources(config.knowledge.graphs, run.root / "knowledge"),
            compile_sources(config.difficulty.glossaries, run.root / "knowledge"),
            read_verdicts(run.root),
        )
        models = {name: pin(name, spec) for name, spec in config.models.items()}
        try:
            with run.in_use(config, models):
                run.shard(ARTICLES, 0).write_rows([article.model_dump() for article in articles])
                for job in build_jobs(run, materials, models):
                    job.run(0, job.model and Runner(job.model, run.replies))
                return gather(config, read_shard(run, FINAL, 0), [], run.root)
        finally:
            self.calls = scripted.read_log(self.log)

    def lines(self, name):
        return [json.loads(line) for line in (self.run / name).read_text().splitlines()]

    @property
    def items(self):
        return [Item.model_validate(line) for line in self.lines("benchmark.jsonl")]

    @property
    def drafts(self):
        run = RunFolder(Location.of(self.run), "build")
        return [draft for _, work in read_shard(run, FINAL, 0) for draft in work.drafts]

    def asked(self, *kinds):
        return [call for call in self.calls if call["kind"].startswith(kinds)]
