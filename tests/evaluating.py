"""Run an evaluation's own jobs in this process, with scripted models and no Ray."""

from epiqal.config import load_config
from epiqal.engines.loading import pin
from epiqal.evaluation import AnswerJob, choose_examples, gather_scores, keep_predictions, shard_items
from epiqal.prompting import Prompts
from epiqal.roles import Builders
from epiqal.run_folder import RunFolder
from epiqal.storage import Location
from epiqal.waves import Runner
from tests import scripted


def evaluate(bench, out, **changes):
    """Evaluate the workbench's build, leaving the models' calls in `bench.calls`."""
    config, benchmark = load_config(bench.config_file(**changes)), Location.of(bench.run)
    prompts, folder = Prompts.load(config.prompts), RunFolder(Location.of(out), "evaluation")
    examples = choose_examples(benchmark, config, prompts)
    models = {name: pin(name, config.models[name]) for name in config.evaluation.models}
    bench.log.unlink(missing_ok=True)
    with folder.in_use(config, models) as invocation:
        sharded = shard_items(folder, benchmark, 10_000)
        for name, model in models.items():
            roles, used = Builders.of(benchmark).roles_of_model(model.spec.model), []
            job = AnswerJob(folder, config, prompts, "answer", model, examples, roles, sharded.rounds)
            job.run(0, Runner(model, folder.replies, used.append))
            invocation.models[name] = sum(used, invocation.models[name])
            keep_predictions(folder, job, 1)
        bench.calls = scripted.read_log(bench.log)
        return gather_scores(folder)
