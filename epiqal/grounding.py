"""What code refuses in a generator's item, before any checker spends a vote on it."""

import re
from dataclasses import dataclass, field

from rapidfuzz import fuzz

from epiqal.article import Article
from epiqal.evidence import Document
from epiqal.hashing import digest
from epiqal.parsing import BadReply
from epiqal.records import Draft, Drop, Option, Plan, Span, Stem
from epiqal.selection import shortfall
from epiqal.settings import Config
from epiqal.subsets import Subset
from epiqal.taxonomy import Topic
from epiqal.words import coverage, holds_phrase, numbers, wording, words

MAX_OPTION_CHARACTERS = 500
_STATED = 0.6  # of an option's terms are in its evidence
_RESTATED = 0.85  # of an option's terms are in one sentence
_SAME_WORDING = 95  # out of 100, by edit distance
_ABOUT_OPTIONS = re.compile(r"\b(all|none|both|neither) of (the above|these|the options)\b", re.I)
_ADVICE = {
    "malformed": "it is empty, too long or about the other options",
    "duplicate": "it repeats another option",
    "no_evidence": "its evidence was not found in the document; copy it exactly",
    "not_stated": "its evidence does not state it",
    "given_away": "the question contains it",
    "one_piece_of_evidence": "it needs evidence from two separate sentences",
    "restates_the_text": "it repeats what the document says outright",
    "not_from_discussion": "its source was not found in the Discussion",
    "not_of_its_kind": "it lacks the flaw that was asked for",
}


@dataclass(frozen=True)
class Brief:
    """What an item is to be, settled before it is written."""

    config: Config
    item_id: str
    generator: str
    subset: Subset
    plan: Plan
    article: Article
    document: Document  # the test-time one
    withheld: Document
    topic: Topic | None = None
    background: str = ""  # from the knowledge graphs
    earlier: list[Draft] = field(default_factory=list)  # this article's, in this subset


@dataclass(frozen=True)
class Proposal:
    """An option as written. `fault` is a refusal that the writer has already found."""

    text: str
    correct: bool
    evidence: list[Span]
    kind: str | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Written:
    draft: Draft
    drops: list[Drop]


def refusal(brief: Brief, question: str, proposal: Proposal) -> str | None:
    """Why this option cannot be used, whatever the others are."""
    subset, text = brief.subset, proposal.text
    if not words(text) or len(text) > MAX_OPTION_CHARACTERS or _ABOUT_OPTIONS.search(text):
        return "malformed"
    if proposal.fault:
        return proposal.fault
    if not proposal.evidence and (proposal.correct or proposal.kind not in subset.kinds_without_evidence):
        return "no_evidence"
    if subset.stated:
        evidence = " ".join(brief.document[span] for span in proposal.evidence)
        if coverage(text, evidence) < _STATED or not numbers(text) <= numbers(evidence):
            return "not_stated"
    if not proposal.correct:
        return None
    if holds_phrase(question, text):
        return "given_away"
    if subset.inferred and len(proposal.evidence) < 2:
        return "one_piece_of_evidence"
    if subset.inferred and brief.document.has_sentence_with(text, _RESTATED):
        return "restates_the_text"
    return "restates_the_text" if not subset.stated and brief.document.states(text) else None


def require_usable(brief: Brief, question: str, proposal: Proposal) -> None:
    if reason := refusal(brief, question, proposal):
        raise BadReply(reason, f'"{proposal.text[:120]}" was refused: {_ADVICE[reason]}.')


def ground(brief: Brief, question: str, proposals: list[Proposal], principle: str | None = None) -> Written:
    """The draft with its usable options. Raises `BadReply` when they are too few for the plan."""
    if len(words(question)) < 3:
        raise BadReply("no_question", "The question was missing.")
    if brief.subset.inferred and not principle:
        raise BadReply("no_principle", "The principle was missing.")
    options: list[Option] = []
    drops = []
    problems = []
    ordered = sorted(proposals, key=lambda proposal: not proposal.correct)
    for place, proposal in enumerate(ordered):
        option_id = f"{brief.item_id}.{digest(question, proposal.text, proposal.correct, length=10)}"
        # An answer that was refused may still be true, so no distractor may repeat it either.
        rivals: list[Proposal | Option] = [other for other in ordered[:place] if other.correct and not proposal.correct]
        reason = refusal(brief, question, proposal)
        if reason is None and any(_repeats(proposal, other) for other in [*rivals, *options]):
            reason = "duplicate"
        if reason:
            problems.append(f'"{proposal.text[:80]}": {_ADVICE[reason]}')
            where = {"level": "option", "id": option_id, "subset": brief.subset.name, "stage": "write"}
            drops.append(Drop.model_validate(where | {"reason": reason, "detail": proposal.text}))
        else:
            kept = {name: getattr(proposal, name) for name in ("text", "correct", "kind", "evidence")}
            options.append(Option(id=option_id, **kept))
    draft = Draft(
        id=brief.item_id,
        subset=brief.subset.name,
        generator=brief.generator,
        plan=brief.plan,
        topic=brief.topic and brief.topic.name,
        topic_class=brief.topic and brief.topic.topic_class,
        principle=principle,
        stems=[Stem(round=0, text=question)],
        options=options,
    )
    if reason := shortfall(brief.config, draft, options):
        raise BadReply(reason, f"There were {reason.replace('_', ' ')}. Refused: {'; '.join(problems) or 'none'}.")
    return Written(draft, drops)


def _repeats(proposal: Proposal, other: Proposal | Option) -> bool:
    """One word can turn a right option into a wrong one, so only options of one label are compared loosely."""
    if wording(proposal.text) == wording(other.text):
        return True
    comparable = proposal.correct == other.correct and numbers(proposal.text) == numbers(other.text)
    return comparable and fuzz.ratio(wording(proposal.text), wording(other.text)) >= _SAME_WORDING
