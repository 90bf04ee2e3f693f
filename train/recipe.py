"""What the driver and the workers agree on: the schedule, and what a checkpoint holds."""

import math
from dataclasses import dataclass

from pydantic import BaseModel

from epiqal.engines.spec import ModelSpec
from epiqal.settings import Training
from epiqal.training.card import Validation

BEST = "best"
HISTORY = "history.json"
_WARM_UP_SHARE = 0.1


class History(BaseModel):
    validations: list[Validation] = []

    @property
    def step(self) -> int:
        return self.validations[-1].step if self.validations else 0


@dataclass(frozen=True)
class Recipe:
    spec: ModelSpec
    settings: Training
    seed: int
    examples: int  # in one epoch

    @property
    def steps(self) -> int:
        """The epochs run on from one another, so only the last batch may be short."""
        return math.ceil(self.examples * self.settings.epochs / self.settings.batch_size)

    def learning_rate(self, step: int) -> float:
        """Up in a line, then down in one. Steps count from 1, and none has a rate of zero."""
        warm_up = math.ceil(self.steps * _WARM_UP_SHARE)
        return self.settings.learning_rate * min(step / warm_up, (self.steps + 1 - step) / (self.steps + 1 - warm_up))

    def is_checkpoint(self, step: int) -> bool:
        before, after = (each * self.settings.batch_size // self.examples for each in (step - 1, step))
        return after > before or step == self.steps or step % self.settings.checkpoint_steps == 0
