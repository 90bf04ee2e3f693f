"""The checking group: one checker's votes on an article's options and rewritten stems."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict

from epiqal.article import Article
from epiqal.asking import CHOICE_TOKENS, Asker, Failure
from epiqal.engines.base import Sample
from epiqal.evaluator import Judgement, judge
from epiqal.parsing import BadReply, parse_json, parse_verdict, visible_text
from epiqal.records import Draft, Option, Stem, Vote, Work
from epiqal.selection import shortfall
from epiqal.subsets import SUBSETS
from epiqal.votes import VoteRule
from epiqal.waves import Stage, together
from epiqal.words import one_line

_CHARACTERS_PER_TOKEN = 2.5  # low, so that a reason of the greatest length still leaves room for the verdict
_SHORTEST_REASON = 40  # characters; left free, a small model gives "No" as its reason


class _SecondLook(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    reason: str
    label: Literal["correct", "wrong", "unclear"]  # not Yes or No, which is a double negative for a distractor


def check(asker: Asker, article: Article, work: Work) -> Stage[Work]:
    """Add this model's votes, less those that can no longer change a decision."""
    checker = _EvaluatorChecker if asker.model.is_evaluator else _Checker
    yield from together(checker(asker, article, draft).run() for draft in work.drafts)
    return work


class _Checker:
    def __init__(self, asker: Asker, article: Article, draft: Draft) -> None:
        self._asker = asker
        self._settings = asker.config.checking
        self._rule = VoteRule.of(self._settings)
        self._draft = draft
        self._document = SUBSETS[draft.subset].document(article)

    def run(self) -> Stage[None]:
        # The correct options go first: without them, no vote on a distractor matters.
        for correct in (True, False):
            yield from together(self._option(option) for option in self._needing_votes() if option.correct == correct)
        yield from together(self._stem(stem) for stem in self._draft.stems[1:])

    def _is_open(self, votes: list[Vote]) -> bool:
        return not self._settings.early_stop or self._rule.band(votes) == "incomplete"

    def _is_lost(self) -> bool:
        alive = [option for option in self._draft.options if self._rule.option_band(option) != "rejected"]
        return self._settings.early_stop and shortfall(self._asker.config, self._draft, alive) is not None

    def _can_matter(self, votes: list[Vote]) -> bool:
        return self._is_open(votes) and not self._is_lost()

    def _needing_votes(self) -> list[Option]:
        draft = self._draft
        may_ship = [option for option in draft.options if draft.plan.correct or not option.correct]
        return [] if self._is_lost() else [option for option in may_ship if self._is_open(option.votes)]

    def _option(self, option: Option) -> Stage[None]:
        votes = self._open_votes(option.votes)
        if self._settings.check != "labelled":
            prompt = self._prompt("check_blind", option=option.text)
            for vote, verdict in zip(votes, (yield from self._yes_or_no(prompt, option.id)), strict=True):
                if isinstance(verdict, Failure):
                    vote.failure, vote.reason = verdict.reason, verdict.detail
                else:
                    vote.blind = verdict == option.correct
                    vote.keep = vote.blind if vote.blind or self._settings.check == "blind" else None
            votes = [vote for vote in votes if vote.blind is False and vote.keep is None]
        if votes and self._can_matter(option.votes):
            yield from self._second_look(option, votes)

    def _second_look(self, option: Option, votes: list[Vote]) -> Stage[None]:
        budget = self._asker.model.spec.reply_tokens.reason
        schema = _SecondLook.model_json_schema()
        longest = max(int((budget - 12) * _CHARACTERS_PER_TOKEN), _SHORTEST_REASON)
        schema["properties"]["reason"] |= {"minLength": _SHORTEST_REASON, "maxLength": longest}
        prompt = self._prompt(
            "check_labelled",
            option=option.text,
            correct=option.correct,
            evidence=[self._document[span.start : span.end] for span in option.evidence],
        )
        seed = (option.id, "second look")
        request = self._asker.request(prompt, budget, self._settings.temperature, seed, n=len(votes), schema=schema)
        for vote, look in zip(votes, (yield from self._asker.sample(request, _read_second_look)), strict=True):
            if isinstance(look, Failure):
                vote.failure, vote.reason = look.reason, look.detail
            else:
                vote.keep = look.label == ("correct" if option.correct else "wrong")
                vote.unclear, vote.reason = look.label == "unclear", one_line(look.reason)

    def _stem(self, stem: Stem) -> Stage[None]:
        if not self._can_matter(stem.votes):
            return
        answers = [option.text for option in self._draft.options if option.correct]
        prompt = self._prompt("check_stem", rewritten=stem.text, answers=answers)
        votes = self._open_votes(stem.votes)
        for vote, verdict in zip(votes, (yield from self._yes_or_no(prompt, stem.text)), strict=True):
            if isinstance(verdict, Failure):
                vote.failure, vote.reason = verdict.reason, verdict.detail
            else:
                vote.keep = verdict

    def _open_votes(self, cast: list[Vote]) -> list[Vote]:
        votes = [Vote(model=self._asker.model.name) for _ in range(self._settings.votes)]
        cast += votes
        return votes

    def _prompt(self, name: str, **values: object) -> str:
        draft = self._draft
        return self._asker.prompts.render(name, self._document, subset=draft.subset, question=draft.question, **values)

    def _yes_or_no(self, prompt: str, subject: str) -> Stage[list[bool | Failure]]:
        settings = self._settings
        request = self._asker.request(
            prompt, CHOICE_TOKENS, settings.temperature, (subject, "vote"), n=settings.votes, choices=("Yes", "No")
        )
        return (yield from self._asker.sample(request, parse_verdict))


class _EvaluatorChecker(_Checker):
    """The trained evaluator judges blind and gives no reasons. Its votes divide as its probability does."""

    def run(self) -> Stage[None]:
        draft = self._draft
        texts = [option.text for option in draft.options]
        if needing := self._needing_votes():
            judged = yield from judge(self._asker.model, self._document, draft.question, texts)
            for option in needing:
                self._cast(option.votes, judged, [draft.options.index(option)], blind=True)
        # A rewritten stem is sound if the correct options are still correct under it.
        correct = [place for place, option in enumerate(draft.options) if option.correct]
        for stem in draft.stems[1:]:
            if self._can_matter(stem.votes):
                judged = yield from judge(self._asker.model, self._document, stem.text, texts)
                self._cast(stem.votes, judged, correct, blind=False)

    def _cast(self, cast: list[Vote], judged: Judgement | Failure, places: list[int], *, blind: bool) -> None:
        for number, vote in enumerate(self._open_votes(cast)):
            if isinstance(judged, Failure):
                vote.failure, vote.reason = judged.reason, judged.detail
                continue
            chances = [(judged.probabilities[place], self._draft.options[place].correct) for place in places]
            agreement = min((chance if correct else 1 - chance for chance, correct in chances), default=1)
            vote.keep = (number + 0.5) / self._settings.votes < agreement
            vote.blind = vote.keep if blind else None
            vote.reason = "" if vote.keep else f"The evaluator gives the label a probability of {agreement:.2f}."


def _read_second_look(sample: Sample) -> _SecondLook:
    """JSON if the model kept to it, else prose whose last line is the label."""
    try:
        return parse_json(sample, _SecondLook)
    except BadReply:
        text = visible_text(sample)
        if not (last := re.search(r"(?:^|\n|:)\W*(correct|wrong|unclear)\W*\Z", text, re.I)):
            raise
        return _SecondLook.model_validate({"reason": text[-600:], "label": last[1].lower()})
