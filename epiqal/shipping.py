"""From checked drafts to items: the difficulty pool's turn, and the final choice of what ships."""

from dataclasses import dataclass
from typing import Literal

from epiqal.answering import answer
from epiqal.article import Article
from epiqal.asking import Asker
from epiqal.difficulty import DifficultyRule
from epiqal.items import Item, StemVersion
from epiqal.records import Band, Draft, Drop, Option, PoolAnswer, Stem, Work
from epiqal.selection import select, shortfall
from epiqal.settings import Config, SubsetName
from epiqal.stored import Versioned
from epiqal.subsets import SUBSETS
from epiqal.votes import VoteRule
from epiqal.waves import Stage, together

_UNUSED: dict[Band, str] = {"accepted": "spare", "incomplete": "not_needed"}  # why a shipped item's option is not in it


class Hold(Versioned):
    """An item that is out of the benchmark until a person decides or a failed call is made again."""

    id: str
    subset: SubsetName
    reason: Literal["waiting", "incomplete"]


@dataclass(frozen=True)
class _Ready:
    options: list[Option]
    versions: list[Stem]  # the sound ones

    @property
    def gold(self) -> list[int]:
        return [place for place, option in enumerate(self.options) if option.correct]


@dataclass
class Settled:
    items: list[Item]
    holds: list[Hold]
    drops: list[Drop]


def options_in(config: Config, draft: Draft, *bands: Band) -> list[Option]:
    rule = VoteRule.of(config.checking)
    return [option for option in draft.options if rule.option_band(option) in bands]


def _is_judged(config: Config, draft: Draft) -> bool:
    return SUBSETS[draft.subset].has_difficulty and bool(config.difficulty.models)


def _assemble(config: Config, draft: Draft) -> _Ready | Hold | str:
    """The item's final options, or a hold, or the reason to drop it."""
    if draft.discarded:
        return "discarded_by_reviewer"
    rule = VoteRule.of(config.checking)
    chosen = select(config, draft, options_in(config, draft, "accepted"))
    if isinstance(chosen, str):
        # One more distractor can make the item larger and so change its length plan; that must not lose the item.
        by_votes = [option for option in options_in(config, draft, "accepted") if option.decision is None]
        chosen = select(config, draft, by_votes)
    if isinstance(chosen, list):
        bands = [rule.band(stem.votes) if stem.round else "accepted" for stem in draft.stems]
        if "incomplete" in bands:
            return Hold(id=draft.id, subset=draft.subset, reason="incomplete")
        return _Ready(chosen, [stem for stem, band in zip(draft.stems, bands, strict=True) if band == "accepted"])
    if isinstance(select(config, draft, options_in(config, draft, "accepted", "waiting")), list):
        return Hold(id=draft.id, subset=draft.subset, reason="waiting")
    alive = options_in(config, draft, "accepted", "waiting", "incomplete")
    if isinstance(select(config, draft, alive), list):
        return Hold(id=draft.id, subset=draft.subset, reason="incomplete")
    return shortfall(config, draft, alive) or "length_plan_not_met"


def judge(asker: Asker, article: Article, work: Work) -> Stage[Work]:
    """One pool model answers each item as it would ship, in every version whose fate is still open."""
    config = asker.config
    rule = DifficultyRule.of(config.difficulty)

    def put(draft: Draft, ready: _Ready, stem: Stem) -> Stage[None]:
        document = SUBSETS[draft.subset].document(article)
        given = yield from answer(asker, draft.id, document, stem.text, [option.text for option in ready.options])
        stem.pool.append(PoolAnswer(model=asker.model.name, status=given.status, answer=given.chosen))

    assembled = [(draft, _assemble(config, draft)) for draft in work.drafts if _is_judged(config, draft)]
    yield from together(
        put(draft, ready, stem)
        for draft, ready in assembled
        if isinstance(ready, _Ready)
        for stem in (rule.contenders(ready.gold, ready.versions) if config.difficulty.early_stop else ready.versions)
    )
    return work


def settle(config: Config, article: Article, work: Work) -> Settled:
    settled = Settled([], [], list(work.drops))
    for draft in work.drafts:
        settled.drops += _voted_out(config, draft)
        outcome = _assemble(config, draft)
        shipped = _ship(config, article, draft, outcome) if isinstance(outcome, _Ready) else outcome
        if isinstance(shipped, Item):
            settled.items.append(shipped)
            settled.drops += [
                Drop(
                    level="option",
                    id=option.id,
                    subset=draft.subset,
                    stage="select",
                    reason=reason,
                    detail=option.text,
                )
                for band, reason in _UNUSED.items()
                for option in options_in(config, draft, band)
                if option.text not in shipped.options
            ]
        elif isinstance(shipped, Hold):
            settled.holds.append(shipped)
        else:
            stage = "select" if shipped == "length_plan_not_met" else "review" if draft.discarded else "check"
            drop = Drop(
                level="item", id=draft.id, subset=draft.subset, stage=stage, reason=shipped, detail=draft.question
            )
            settled.drops.append(drop)
    return settled


def _voted_out(config: Config, draft: Draft) -> list[Drop]:
    rule = VoteRule.of(config.checking)
    options = [
        Drop(
            level="option",
            id=option.id,
            subset=draft.subset,
            stage="review" if option.decision else "check",
            reason="rejected",
            detail=option.text,
        )
        for option in options_in(config, draft, "rejected")
    ]
    stems = [
        Drop(level="stem", id=draft.id, subset=draft.subset, stage="check", reason="not_confirmed", detail=stem.text)
        for stem in draft.stems[1:]
        if rule.band(stem.votes) in ("rejected", "waiting")
    ]
    return options + stems


def _ship(config: Config, article: Article, draft: Draft, ready: _Ready) -> Item | Hold:
    difficulty = DifficultyRule.of(config.difficulty)
    stem = difficulty.shipped(ready.gold, ready.versions)
    if stem is None:
        return Hold(id=draft.id, subset=draft.subset, reason="incomplete")
    judged = _is_judged(config, draft)
    return Item(
        **article.model_dump(include={"doi", "licence", "journal", "date", "source_format"}),
        **draft.model_dump(include={"id", "subset", "topic", "topic_class", "generator", "principle", "knowledge"}),
        article_id=article.id,
        document=SUBSETS[draft.subset].document(article),
        question=stem.text,
        options=[option.text for option in ready.options],
        answer=ready.gold,
        evidence=[option.evidence for option in ready.options],
        kinds=[option.kind for option in ready.options],
        passed_blind=[VoteRule.of(config.checking).passed_blind(option.votes) for option in ready.options],
        reviewed=[option.decision is not None for option in ready.options],
        round=stem.round if judged else None,
        stems=[_version(difficulty, ready.gold, version) for version in ready.versions if judged],
    )


def _version(rule: DifficultyRule, gold: list[int], stem: Stem) -> StemVersion:
    version = StemVersion(round=stem.round, question=stem.text, entity=stem.entity)
    if score := rule.score(gold, stem.pool):
        version.hard = rule.is_hard(gold, stem.pool)
        version.diff_score_at_least, version.diff_score_at_most = float(score.at_least), float(score.at_most)
        version.diff_score = float(score.at_least) if score.at_least == score.at_most else None
    return version
