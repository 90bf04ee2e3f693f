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
            self._reload()
            if len(cases) > 1:
                return [self.score([case])[0] for case in cases]
            # The message itself might quote the document.
            return [Failure("failed", f"the evaluator failed with {type(error.__cause__ or error).__name__}")]
        return [judged[place] for place in range(len(cases))]

    def _reload(self) -> None:
        """An engine that has failed may still hold requests of the lost batch."""
        try:
            self._runner.close()
            self._runner.engine()
        except Exception:
            self.is_broken = True
            raise
