"""The vote ratio and its bands, in exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

from epiqal.records import Band, Option, Vote
from epiqal.settings import Checking, exact


@dataclass(frozen=True)
class VoteRule:
    planned: int
    reject_below: Fraction
    accept_above: Fraction

    @staticmethod
    def of(checking: Checking) -> "VoteRule":
        return _rule(len(checking.models) * checking.votes, checking.reject_below, checking.accept_above)

    @cached_property
    def _bands(self) -> list[Band]:
        """By the number of votes to keep."""
        ratios = (Fraction(keeps, self.planned) for keeps in range(self.planned + 1))
        return [
            "rejected" if ratio < self.reject_below else "accepted" if ratio > self.accept_above else "waiting"
            for ratio in ratios
        ]

    def band(self, votes: Sequence[Vote]) -> Band:
        """`incomplete` while the votes not yet cast could still change it. Stopping at any other band is exact."""
        cast = [vote.keep for vote in votes]
        lowest = self._bands[min(cast.count(True), self.planned)]
        highest = self._bands[max(self.planned - cast.count(False), 0)]
        return lowest if lowest == highest else "incomplete"

    def option_band(self, option: Option) -> Band:
        if option.decision:
            return "accepted" if option.decision == "accept" else "rejected"
        return self.band(option.votes)

    def passed_blind(self, votes: Sequence[Vote]) -> bool | None:
        """Whether the blind judgements that were made would have accepted it by themselves."""
        blind = [vote.blind for vote in votes if vote.blind is not None]
        return Fraction(sum(blind), len(blind)) > self.accept_above if blind else None


@cache
def _rule(planned: int, reject_below: float, accept_above: float) -> VoteRule:
    return VoteRule(planned, exact(reject_below), exact(accept_above))
