"""Write an item in small steps, for a model of one or two billion parameters.

Code offers the evidence, each call does one thing in a fixed form, and code confirms that a distractor has the flaw
that was asked for: a small model often just repeats the answer.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from epiqal.asking import Asker, Failure
from epiqal.engines.base import Sample
from epiqal.grounding import Brief, Proposal, Written, ground, require_usable
from epiqal.offers import LIMITATION, OUTSIDE_LITERATURE, Offer, like_figures, offers, self_contained
from epiqal.parsing import BadReply, visible_text
from epiqal.waves import Stage, together
from epiqal.words import one_line, overlap, terms, wording, words

Value = TypeVar("Value")

_REPLY_TOKENS = 128
_SUBJECT_WORDS = 12
_SWAPPABLE_TERMS = 10  # a longer statement can be reordered and stay true
_SENTENCE = r"[A-Z](?:[^\n.]|\.[0-9]|\. [a-z])+\."
_FORMS = {
    "A": r"Question: ((?:What|Which|How|Where|When|In|Who) [^\n?]+\?)\nAnswer: ([^\n]+)",
    "B": (
        r"Question: (What would most likely happen (?:to|if) [^\n?]+\?)\n"
        r"Answer: ([A-Z][^\n.,]+ would [^\n.,]+\.)\nPrinciple: ([A-Z][^\n.]+\.)"
    ),
    "C": rf"Question: (Which conclusions about (?:[^ \n?]+ ){{1,{_SUBJECT_WORDS}}}do the results support\?)"
    rf"\nAnswer: ({_SENTENCE})",
}
_DOWNWARD = re.compile(
    r"\b(no|not|never|less|fewe\w+|lower\w*|reduc\w+|decreas\w+|declin\w+|fall\w*|fell|drop\w*|worse\w*|rare\w*)\b|n't",
    re.I,
)


def _is_opposite(statement: str, rewritten: str) -> bool:
    return len(_DOWNWARD.findall(statement)) % 2 != len(_DOWNWARD.findall(rewritten)) % 2


def _is_swapped(statement: str, rewritten: str) -> bool:
    """The same terms with their ends exchanged, and no passive voice to undo that."""
    before, after = terms(statement), terms(rewritten)
    shared = [term for term in before if term in after]
    undone = {"by", "which", "from", "due", "when", "among", "after", "following"} & (
        set(words(rewritten)) - set(words(statement))
    )
    if undone or len(before) > _SWAPPABLE_TERMS or overlap(set(before), set(after)) < 0.8:
        return False
    return after[0] in shared[len(shared) // 2 :] and shared[0] in after[len(after) // 2 :]


@dataclass(frozen=True)
class _Recipe:
    """How one kind of distractor is made: from the answer, or from a sentence of the article that `cue` finds."""

    kind: str
    change: str
    holds: Callable[[str, str], bool] = lambda statement, rewritten: True
    cue: re.Pattern[str] | None = None
    from_discussion: bool = False


_RECIPES = {
    "B": [_Recipe("causal_reversal", "opposite", _is_opposite)],
    "C": [
        _Recipe("incorrect_conclusion", "opposite", _is_opposite),
        _Recipe("causal_reversal", "swap", _is_swapped),
        _Recipe("outside_literature", "claim", cue=OUTSIDE_LITERATURE, from_discussion=True),
        _Recipe("limitation", "claim", cue=LIMITATION, from_discussion=True),
        _Recipe("background", "claim", cue=re.compile(r"\b(is|are) (an?|the|caused|transmitted|endemic)\b")),
    ],
}


@dataclass(frozen=True)
class _Core:
    question: str
    answer: Proposal
    principle: str | None


def write_guided(asker: Asker, brief: Brief) -> Stage[Written | Failure]:
    """A failed attempt moves on to the next sentence, which helps a small model more than feedback does."""
    failure = Failure("nothing_to_ask", "No sentence of the article suits this subset.")
    for offer in offers(brief)[: asker.config.generation.attempts]:
        try:
            core = yield from _core(asker, brief, offer)
            distractors = yield from (_listed if brief.subset.stated else _rewritten)(asker, brief, core)
            return ground(brief, core.question, [core.answer, *distractors], core.principle)
        except BadReply as error:
            failure = Failure(error.reason, error.detail)
            if error.reason in ("failed", "too_long"):
                break
    return failure


def _fill(asker: Asker, brief: Brief, name: str, form: str, **values: object) -> Stage[list[str] | BadReply]:
    """The groups of `form` in the reply."""
    prompt = asker.prompts.render(name, brief.article.text, **values)
    budget = min(_REPLY_TOKENS, asker.model.spec.reply_tokens.write)
    temperature = asker.config.generation.temperature
    (reply,) = yield [asker.request(prompt, budget, temperature, (brief.item_id, name), pattern=form)]
    if reply.failure:
        return BadReply(reply.failure, reply.detail)
    try:
        return _groups(reply.samples[0], form)
    except BadReply as error:
        return error


def _groups(sample: Sample, form: str) -> list[str]:
    if match := re.search(form, re.sub(r"\s*\n\s*", "\n", visible_text(sample))):
        return list(match.groups())
    raise BadReply("unparsed", "The reply did not have the form of the example.")


def _required(outcome: Value | BadReply) -> Value:
    if isinstance(outcome, BadReply):
        raise outcome
    return outcome


def _core(asker: Asker, brief: Brief, offer: Offer) -> Stage[_Core]:
    name = brief.subset.name
    values = {"sentences": offer.sentences, "background": brief.background}
    groups = _required((yield from _fill(asker, brief, f"guided_{name.lower()}", _FORMS[name], **values)))
    question, text, *principle = map(one_line, groups)
    if brief.subset.masked and re.search(rf"about (\S+ ){{{_SUBJECT_WORDS}}}do the results", question):
        raise BadReply("no_question", "The question rambled until its form cut it off.")
    answer = Proposal(text.rstrip(".") if brief.subset.stated else text, True, offer.evidence)
    if brief.subset.masked and overlap(set(terms(text)), set(terms(offer.sentences[0]))) < 0.3:
        answer = replace(answer, fault="not_from_discussion")
    if brief.subset.stated and len(words(text)) > 8:
        answer = replace(answer, fault="malformed")
    require_usable(brief, question, answer)
    return _Core(question, answer, principle[0] if principle else None)


def _listed(asker: Asker, brief: Brief, core: _Core) -> Stage[list[Proposal]]:
    """Other things of the answer's kind, each of which must stand in the article word for word.

    A small model invents figures, so for a figure code lists the article's own and the model only names their kind.
    """
    document, count = brief.document, brief.plan.write_distractors
    nearest = sorted(document.sentences, key=lambda span: abs(span.start - core.answer.evidence[0].start))
    figures = like_figures(core.answer.text, [document[span] for span in nearest])[:count]
    lines = [figure.replace(".", "[.]") for figure in figures] if len(figures) >= 2 else [r"[^\n]+"] * count
    sorts = "|".join(kind.removeprefix("other_") for kind in brief.subset.kinds)
    form = "Wrong answers:" + "".join(rf"\n- ({line})" for line in lines) + rf"\nThey belong to another ({sorts})\."
    values = {"question": core.question, "answer": core.answer.text, "figures": figures if len(figures) >= 2 else []}
    *texts, sort = _required((yield from _fill(asker, brief, "guided_list", form, count=len(lines), **values)))
    proposals = []
    for text in (one_line(text).rstrip(".") for text in texts):
        stating = [span for span in nearest if f" {wording(text)} " in f" {wording(document[span])} "]
        proposals.append(Proposal(text, False, stating[:1], f"other_{sort}"))
    return proposals


def _rewritten(asker: Asker, brief: Brief, core: _Core) -> Stage[list[Proposal]]:
    sources = [(recipe, _source(brief, core, recipe)) for recipe in _RECIPES[brief.subset.name]]
    usable = [(recipe, source) for recipe, source in sources if source][: brief.plan.write_distractors]
    outcomes = yield from together(
        _fill(asker, brief, "guided_rewrite", f"Rewritten: ({_SENTENCE})", change=recipe.change, statement=source.text)
        for recipe, source in usable
    )
    proposals = [_no_effect(core.answer)] if brief.subset.inferred else []
    for (recipe, source), outcome in zip(usable, outcomes, strict=True):
        if isinstance(outcome, BadReply):
            if outcome.reason in ("failed", "too_long"):
                raise outcome
            proposals.append(Proposal("", False, [], recipe.kind))
            continue
        fault = None if recipe.holds(source.text, outcome[0]) else "not_of_its_kind"
        proposals.append(Proposal(one_line(outcome[0]), False, source.evidence, recipe.kind, fault))
    return proposals


def _no_effect(prediction: Proposal) -> Proposal:
    """The prediction of someone who takes the exposure to be irrelevant. It keeps the answer's subject and hedge."""
    text = re.sub(r"( would(?: most)?(?: likely| probably)?) .*", r"\1 stay the same.", prediction.text)
    fault = "not_of_its_kind" if re.search(r"\b(same|unchanged|not|stable|remain)\b", prediction.text) else None
    return Proposal(text, False, prediction.evidence, "principle_mismatch", fault)


def _source(brief: Brief, core: _Core, recipe: _Recipe) -> Proposal | None:
    """The statement to rewrite, with the evidence that the distractor will carry."""
    if recipe.cue is None:
        return core.answer
    document = brief.withheld if recipe.from_discussion else brief.document
    spans = self_contained(document)
    for span in spans if recipe.from_discussion else spans[:2]:
        if recipe.cue.search(document[span]):
            return Proposal(document[span], False, [] if recipe.from_discussion else [span])
    return None
