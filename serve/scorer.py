"""One loaded evaluator, scoring batches of cases."""

from collections.abc import Callable, Sequence

from epiqal.asking import Failure
from epiqal.engines.loading import Model
from epiqal.errors import EpiqalError
from epiqal.evaluator import Judgement, judge
from epiqal.waves import Runner, Usage
from serve.schemas import Case


class Scorer:
    def __init__(self, model: Model, report: Callable[[Usage], object] = lambda usage: None) -> None:
        self._runner = Runner(model, None, report)
        self._runner.engine()
        self.is_broken = False

    def score(self, cases: Sequence[Case]) -> list[Judgement | Failure]:
        """If the engine fails on a batch, its cases are tried alone, so that only the one at fault is lost."""
        # Cases on one document go next to each other, and so find it in the prefix cache.
        order = sorted(range(len(cases)), key=lambda place: cases[place].document)
        model = self._runner.model
        stages = [("", judge(model, cases[n].document, cases[n].question, cases[n].options)) for n in order]
        try:
            judged = dict(zip(order, self._runner.run(stages), strict=True))
        except EpiqalError as error:
            cause = type(error.__cause__ or error).__name__  # the message itself might quote the document
        else:
            return [judged[place] for place in range(len(cases))]
        self._reload()
        if len(cases) > 1:
            return [self.score([case])[0] for case in cases]
        return [Failure("failed", f"the evaluator failed with {cause}")]

    def _reload(self) -> None:
        """An engine that has failed may still hold requests of the lost batch."""
        self.is_broken = self._runner.model.spec.engine == "vllm"  # only a new process is sure to have its memory
        if self.is_broken:
            raise EpiqalError("the engine failed")
        try:
            self._runner.close()
            self._runner.engine()
        except Exception:
            self.is_broken = True
            raise
