"""How the checking group voted, and how far its members agree."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from epiqal.records import Draft
from epiqal.votes import VoteRule


@dataclass
class Checker:
    options: int = 0
    votes: int = 0
    keeps: int = 0
    blind_votes: int = 0
    blind_agreements: int = 0
    repeated: int = 0  # options on which it cast more than one vote
    unanimous: int = 0  # of those


@dataclass
class Pair:
    """Two checkers' verdicts on the options that both judged."""

    verdicts: Counter[tuple[bool, bool]] = field(default_factory=Counter)

    @property
    def agreement(self) -> float:
        return (self.verdicts[True, True] + self.verdicts[False, False]) / self.verdicts.total()

    @property
    def kappa(self) -> float | None:
        """Cohen's. None where both always say the same one thing, so that chance explains it all."""
        first, second = (
            sum(count for pair, count in self.verdicts.items() if pair[side]) / self.verdicts.total() for side in (0, 1)
        )
        chance = first * second + (1 - first) * (1 - second)
        return None if chance == 1 else (self.agreement - chance) / (1 - chance)


@dataclass
class Checking:
    checkers: dict[str, Checker] = field(default_factory=lambda: defaultdict(Checker))
    pairs: dict[tuple[str, str], Pair] = field(default_factory=lambda: defaultdict(Pair))
    options: Counter[str] = field(default_factory=Counter)  # these three by subset
    sent_to_review: Counter[str] = field(default_factory=Counter)
    decided: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, drafts: Iterable[Draft], rule: VoteRule) -> Self:
        found = cls()
        for draft in drafts:
            for option in draft.options:
                found.options[draft.subset] += 1
                found.sent_to_review[draft.subset] += rule.band(option.votes) == "waiting"
                found.decided[draft.subset] += option.decision is not None
                keeps = defaultdict(list)
                for vote in option.votes:
                    if vote.blind is not None:
                        found.checkers[vote.model].blind_votes += 1
                        found.checkers[vote.model].blind_agreements += vote.blind
                    if vote.keep is not None:
                        keeps[vote.model].append(vote.keep)
                found._count(keeps)
        return found

    def _count(self, keeps: dict[str, list[bool]]) -> None:
        """A checker's verdict on an option is the majority of its votes, and a tie is none."""
        verdicts = {}
        for model, votes in sorted(keeps.items()):
            checker = self.checkers[model]
            checker.options += 1
            checker.votes += len(votes)
            checker.keeps += sum(votes)
            checker.repeated += len(votes) > 1
            checker.unanimous += len(votes) > 1 and len(set(votes)) == 1
            if 2 * sum(votes) != len(votes):
                verdicts[model] = 2 * sum(votes) > len(votes)
        for first, second in itertools.combinations(verdicts, 2):
            self.pairs[first, second].verdicts[verdicts[first], verdicts[second]] += 1
