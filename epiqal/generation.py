"""The write phase: all that a generator does for one article, in its one turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from epiqal.article import Article
from epiqal.asking import CHOICE_TOKENS, Asker, Failure
from epiqal.definitions import Definitions
from epiqal.engines.base import Sample
from epiqal.evidence import Document
from epiqal.grounding import Brief, Written
from epiqal.hashing import digest, random_of
from epiqal.parsing import LETTERS, BadReply, parse_answer, visible_text
from epiqal.records import Draft, Drop, Facts, Work
from epiqal.refinement import refine
from epiqal.selection import plan_item
from epiqal.settings import Config
from epiqal.subsets import SUBSETS, Subset
from epiqal.taxonomy import Topic
from epiqal.waves import Stage, together
from epiqal.write_direct import write_direct
from epiqal.write_guided import write_guided

_WRITERS = {"direct": write_direct, "guided": write_guided}


def generator_of(config: Config, article_id: str) -> str:
    """By highest hash, so that adding a generator takes articles from the others and moves none between them."""
    return max(config.generation.models, key=lambda name: digest(config.seed, article_id, name))


@dataclass(frozen=True)
class Writer:
    asker: Asker
    taxonomy: Sequence[Topic]
    definitions: Definitions

    def write(self, article: Article, work: Work) -> Stage[Work]:
        config = self.asker.config
        if generator_of(config, article.id) == self.asker.model.name:
            whole = Document(article.text)  # indexed once for all the subsets
            subsets = (self._subset(article, work.facts, SUBSETS[name], whole) for name in sorted(config.subsets))
            for drafts, drops in (yield from together(subsets)):
                work.drafts += drafts
                work.drops += drops
        return work

    def _subset(
        self, article: Article, facts: Facts, subset: Subset, whole: Document
    ) -> Stage[tuple[list[Draft], list[Drop]]]:
        """One item after another, so that each can be told what has been asked."""
        config = self.asker.config
        if subset.masked and not article.withheld:
            detail = "Its Discussion cannot be told apart from the rest, or none of it fits the excerpt."
            where = {"level": "article", "id": article.id, "subset": subset.name, "stage": "write"}
            return [], [Drop.model_validate(where | {"reason": "no_discussion", "detail": detail})]
        drafts: list[Draft] = []
        drops: list[Drop] = []
        document, withheld = whole.opening(len(subset.document(article))), Document(article.withheld)
        background, knowledge = (yield from self._background(article, facts)) if subset.inferred else ("", None)
        for number in range(1, config.generation.items_per_article + 1):
            item_id = f"{article.id}#{subset.name}{number}"
            plan = plan_item(config, item_id)
            brief = Brief(config, item_id, self.asker.model.name, subset, plan, article, document, withheld)
            topic = (yield from self._topic(brief)) if subset.has_topic else None
            written: Written | Failure
            if isinstance(topic, Failure):
                written = topic
            elif isinstance(background, Failure):
                written = background
            else:
                brief = replace(brief, topic=topic, background=background, earlier=list(drafts))
                written = yield from _WRITERS[config.generation.style](self.asker, brief)
            if isinstance(written, Failure):
                drops.append(_dropped(brief, written))
                continue
            written.draft.knowledge = knowledge
            drafts.append(written.draft)
            drops += written.drops
            if subset.has_difficulty:
                drops += yield from refine(self.asker, self.definitions, article, written.draft)
        return drafts, drops

    def _topic(self, brief: Brief) -> Stage[Topic | Failure]:
        """The generator's pick from a seeded shortlist: a free pick would crowd into a few topics."""
        size = min(brief.config.generation.topic_shortlist, len(self.taxonomy))
        shortlist = random_of(brief.config.seed, brief.item_id, "topics").sample(list(self.taxonomy), size)
        if size == 1:
            return shortlist[0]

        def read(sample: Sample) -> Topic:
            if len(chosen := parse_answer(sample, size)) != 1:
                raise BadReply("unparsed", "Reply with exactly one letter.")
            return shortlist[chosen[0]]

        prompt = self.asker.prompts.render("topic", brief.article.text, topics=shortlist)
        request = self.asker.request(prompt, CHOICE_TOKENS, 0, (brief.item_id, "topic"), choices=tuple(LETTERS[:size]))
        return (yield from self.asker.ask(request, read))

    def _background(self, article: Article, facts: Facts) -> Stage[tuple[str | Failure, str]]:
        """A summary of the graph's triples, and how the item came by it. B is written without one if need be."""
        if not facts.triples:
            return "", facts.status
        prompt = self.asker.prompts.render("summarise_graph", article.text, triples=facts.triples)
        budget = self.asker.model.spec.reply_tokens.reason
        summary = yield from self.asker.ask(self.asker.request(prompt, budget, 0, (article.id, "graph")), _summary)
        if isinstance(summary, Failure) and summary.reason != "failed":
            return "", "not_summarised"
        return summary, facts.status


def _summary(sample: Sample) -> str:
    """Only the generator reads it, so the whole sentences of one that ran out of room will do."""
    text = visible_text(sample.model_copy(update={"finish": "stop"}))
    if not (text := text if sample.finish == "stop" else text[: text.rfind(".") + 1]):
        raise BadReply("unparsed", "The summary was empty.")
    return text


def _dropped(brief: Brief, failure: Failure) -> Drop:
    subset = brief.subset.name
    return Drop(
        level="item", id=brief.item_id, subset=subset, stage="write", reason=failure.reason, detail=failure.detail
    )
