"""DiffScore, and which version of a stem is shipped."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from epiqal.metrics import exact_match, set_f1
from epiqal.records import PoolAnswer, Stem
from epiqal.settings import Difficulty, exact


@dataclass(frozen=True)
class DiffScore:
    """Where the pool's mean lies. The bounds meet once every model has answered."""

    at_least: Fraction
    at_most: Fraction


@dataclass(frozen=True)
class DifficultyRule:
    pool_size: int
    alpha: Fraction
    threshold: Fraction

    @classmethod
    def of(cls, difficulty: Difficulty) -> Self:
        return cls(len(difficulty.models), exact(difficulty.alpha), exact(difficulty.threshold))

    def score(self, gold: Sequence[int], pool: Sequence[PoolAnswer]) -> DiffScore | None:
        """The mean of 1 - (alpha F1 + (1 - alpha) EM); None when no model of the pool could read the item.

        A model for which the item is too long is left out of the mean. A failed call is still outstanding.
        """
        size = self.pool_size - sum(answer.status == "too_long" for answer in pool)
        if not size:
            return None
        scores = [
            1 - self.alpha * set_f1(gold, answer.answer) - (1 - self.alpha) * exact_match(gold, answer.answer)
            for answer in pool
            if answer.status not in ("too_long", "failed")
        ]
        total = sum(scores, Fraction(0))
        return DiffScore(total / size, (total + size - len(scores)) / size)

    def is_hard(self, gold: Sequence[int], pool: Sequence[PoolAnswer]) -> bool | None:
        """None while the outstanding answers could change it. Stopping at any other value is exact."""
        score = self.score(gold, pool)
        if score is None:
            return self.threshold == 0  # which everything reaches
        if score.at_most < self.threshold:
            return False
        return True if score.at_least >= self.threshold else None

    def contenders(self, gold: Sequence[int], versions: Sequence[Stem]) -> list[Stem]:
        """The versions that are undecided and come before any that is known to be hard."""
        undecided = []
        for version in versions:
            hard = self.is_hard(gold, version.pool)
            if hard:
                break
            if hard is None:
                undecided.append(version)
        return undecided

    def shipped(self, gold: Sequence[int], versions: Sequence[Stem]) -> Stem | None:
        """The first version that is hard enough, else the last; None while outstanding answers could change which."""
        for version in versions[:-1]:
            hard = self.is_hard(gold, version.pool)
            if hard is not False:
                return version if hard else None
        return versions[-1]
