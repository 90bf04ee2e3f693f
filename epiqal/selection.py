"""Plan an item from the seed, and choose among its checked options so that the plan is met.

The plan fixes how many options are correct, where the correct ones rank in length, and the order. So neither "pick
one", "pick the longest" nor "pick the first" does better than chance.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress, islice
from typing import TypeVar

from epiqal.hashing import random_of
from epiqal.records import Draft, Option, Plan
from epiqal.settings import Config
from epiqal.words import terms

_MOST_SETS = 20_000  # the default settings give about a hundred
Member = TypeVar("Member")


def plan_item(config: Config, item_id: str) -> Plan:
    options = config.options
    random = random_of(config.seed, item_id, "plan")
    mix = options.answer_mix
    (correct,) = random.choices([0, 1, 2], [mix.none, mix.one, mix.several])
    if correct == 2:
        correct = random.randint(2, min(3, options.count - 1))
    return Plan(
        correct=correct,
        # An item with no answer is asked for in the same words as one with, or its question would give it away.
        write_correct=max(correct, 1) + options.spare_correct,
        write_distractors=options.count - correct + options.spare_distractors,
    )


def shortfall(config: Config, draft: Draft, options: Sequence[Option]) -> str | None:
    """Why these options are too few for the plan. No option that is yet to be refused can mend that."""
    correct = sum(option.correct for option in options)
    if correct < draft.plan.correct:
        return "too_few_correct_options"
    if len(options) - correct < max(config.options.minimum - draft.plan.correct, 1):
        return "too_few_distractors"
    return None


def select(config: Config, draft: Draft, options: Sequence[Option]) -> list[Option] | str:
    """The item's options in their shipped order, or the reason why the plan cannot be met."""
    if reason := shortfall(config, draft, options):
        return reason
    wanted = draft.plan.correct
    correct = [option for option in options if option.correct]
    distractors = [option for option in options if not option.correct]
    count = min(config.options.count, wanted + len(distractors))
    random = random_of(config.seed, draft.id, "selection")
    labels_by_length = random.sample([True] * wanted + [False] * (count - wanted), count)
    order = random.sample(range(count), count)
    wins_by_overlap = random.random() < wanted / count
    sets = _sets(correct, distractors, wanted, count)
    if not config.options.balance_length:
        return _in_order(next(sets), order)
    lengths = [len(option.text) for option in correct], [len(option.text) for option in distractors]
    # An item must be able to meet its plan's mirror image too. Else a generator whose correct options run long would
    # lose only the items planned otherwise, and the survivors would favour the longest.
    if not any(_ranking_as(*lengths, labels_by_length[::-1])):
        return "length_plan_not_met"
    fitting = (_in_order(chosen, order) for chosen in compress(sets, _ranking_as(*lengths, labels_by_length)))
    asked = set(terms(draft.question))
    echoes = {option.id: len(asked & set(terms(option.text))) for option in options}
    fallback = None
    for chosen in fitting:
        # Among the sets that meet the length plan, one in which echoing the stem pays no more often than chance.
        if max(chosen, key=lambda option: echoes[option.id]).correct == wins_by_overlap or not any(echoes.values()):
            return chosen
        fallback = fallback or chosen
    return fallback or "length_plan_not_met"


def _sets(
    correct: Sequence[Member], distractors: Sequence[Member], wanted: int, count: int
) -> Iterator[tuple[Member, ...]]:
    """The ways to fill an item, each with its correct members first."""
    every = (
        answers + others
        for answers in combinations(correct, wanted)
        for others in combinations(distractors, count - wanted)
    )
    return islice(every, _MOST_SETS)


def _in_order(options: Sequence[Option], order: Sequence[int]) -> list[Option]:
    return [options[place] for place in order]


def _ranking_as(correct: Sequence[int], distractors: Sequence[int], labels_by_length: Sequence[bool]) -> Iterator[bool]:
    """For each set of these lengths, whether it meets the plan. Options of one length may stand in any order."""
    wanted, shortest_first = sum(labels_by_length), labels_by_length[::-1]
    for lengths in _sets(correct, distractors, wanted, len(labels_by_length)):
        yield sorted(lengths[:wanted]) == list(compress(sorted(lengths), shortest_first))
