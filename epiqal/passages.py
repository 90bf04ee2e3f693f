"""Reduce a document to the passages that bear on a question. Training and serving both do it here."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from epiqal.evidence import sentence_spans
from epiqal.excerpt import estimate_tokens
from epiqal.words import terms

_LONGEST_PASSAGE = 400  # characters, or twice the window in tokens if that is less
_KEPT_WEIGHT = 0.5  # of a term, each time a chosen passage holds it


def reduce_document(document: str, question: str, options: Sequence[str], max_tokens: int) -> str:
    """The document if it fits, and else its most relevant sentences in their order, one to a line.

    Passages are scored much as BM25 does. A term counts for less once it is covered, so that every option gets its
    share of the window. The options are pooled, so neither their order nor their labels can show in the result.
    """
    if estimate_tokens(document) <= max_tokens:
        return document
    passages = list(dict.fromkeys(_passages(document, min(_LONGEST_PASSAGE, 2 * max_tokens))))
    asked = {term for text in (question, *options) for term in terms(text)}
    held = [sorted(asked.intersection(terms(passage))) for passage in passages]
    counts = Counter(term for found in held for term in found)
    weights = {term: math.log(1 + (len(passages) - count + 0.5) / (count + 0.5)) for term, count in counts.items()}
    sizes = [estimate_tokens(f"{passage}\n") + 1 for passage in passages]

    def rank(place: int) -> tuple[float, int]:
        return -sum(weights[term] for term in held[place]) / math.sqrt(sizes[place] + 20), place

    queue = sorted(map(rank, range(len(passages))))
    chosen, room = [], max_tokens
    while queue:
        _, place = heapq.heappop(queue)
        if sizes[place] > room:
            continue
        # Scores only fall, so a passage that still leads when scored afresh is the best one.
        if queue and rank(place) > queue[0]:
            heapq.heappush(queue, rank(place))
            continue
        chosen.append(place)
        room -= sizes[place]
        for term in held[place]:
            weights[term] *= _KEPT_WEIGHT
    return "\n".join(passages[place] for place in sorted(chosen)) or document[: max_tokens * 9 // 10]


def _passages(document: str, longest: int) -> Iterator[str]:
    """Sentences. A very long one is cut between words, or anywhere if it has none."""
    pieces = re.compile(rf"\S.{{0,{longest - 1}}}(?!\S)|\S{{1,{longest // 5}}}")
    for span in sentence_spans(document):
        yield from pieces.findall(document[span.start : span.end])
