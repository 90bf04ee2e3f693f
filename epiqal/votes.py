"""The vote ratio and its bands, in exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from epiqal.records import Band, Option, Vote
from epiqal.settings import Checking, exact


@dataclass(frozen=True)
class VoteRule:
    planned: int
    reject_below: Fraction
    accept_above: Fraction

    @classmethod
    def of(cls, checking: Checking) -> Self:
        return cls(len(checking.models) * checking.votes, exact(checking.reject_below), exact(checking.accept_above))

    def _band_of(self, keeps: int) -> Band:
        ratio = Fraction(keeps, self.planned)
        return "rejected" if ratio < self.reject_below else "accepted" if ratio > self.accept_above else "waiting"

    def band(self, votes: Sequence[Vote]) -> Band:
        """`incomplete` while the votes not yet cast could still change it. Stopping at any other band is exact."""
        keeps = sum(vote.keep is True for vote in votes)
        drops = sum(vote.keep is False for vote in votes)
        lowest, highest = self._band_of(keeps), self._band_of(self.planned - drops)
        return lowest if lowest == highest else "incomplete"

    def option_band(self, option: Option) -> Band:
        if option.decision:
            return "accepted" if option.decision == "accept" else "rejected"
        return self.band(option.votes)

    def passed_blind(self, votes: Sequence[Vote]) -> bool | None:
        """Whether the blind judgements that were made would have accepted it by themselves."""
        blind = [vote.blind for vote in votes if vote.blind is not None]
        return Fraction(sum(blind), len(blind)) > self.accept_above if blind else None
