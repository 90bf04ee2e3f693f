"""What a heading says about its section, in English, Spanish, Portuguese and French."""

import re
import unicodedata
from enum import StrEnum
from functools import lru_cache


class Role(StrEnum):
    INTRODUCTION = "introduction"
    METHODS = "methods"
    RESULTS = "results"
    BODY = "body"
    MERGED = "results_and_discussion"
    DISCUSSION = "discussion"
    CONCLUSIONS = "conclusions"
    LIMITATIONS = "limitations"
    ABSTRACT = "abstract"
    SUMMARY = "summary"
    REFERENCES = "references"
    BACK_MATTER = "back_matter"


SHOWN = frozenset({Role.INTRODUCTION, Role.METHODS, Role.RESULTS, Role.BODY})
WITHHELD = frozenset({Role.DISCUSSION, Role.CONCLUSIONS, Role.LIMITATIONS})
OMITTED = frozenset({Role.ABSTRACT, Role.SUMMARY, Role.REFERENCES, Role.BACK_MATTER})

MAX_HEADING_CHARACTERS = 200

_NUMBERING = re.compile(r"^\W*(?:(?:section|part|box|panel) )?(?:\d+(?:\.\d+)*|[ivx]+(?=[\s.):|])|[a-h](?=[.)]))\W*")
_JOINERS = re.compile(r"\s*(?:[,/&+;:.|–—]|\s-\s|\b(?:and|y|e|et)\b)\s*")
_ARTICLES = re.compile(r"^(?:the|our|an?|la|le|les|las|los|el|os|as|o) ")

_OF_STUDY = r"(?: (?:of|to|in|for|from|de|del|do|da|des|du|para|pour)\b.*)?"
_STUDY = r"(?:(?:study|general|overall|main|key|principal|final|potential|possible|some|methodological|brief) )*"

# Each pattern must match the whole of a heading, or of one of its parts between commas and conjunctions.
_PATTERNS = {
    Role.DISCUSSION: (
        rf"{_STUDY}(?:discussions?|discusion(?:es)?|discussao|discussoes)(?: general[e]?| geral| \d+)?{_OF_STUDY}"
        r"|comments?|commentaires?|comentarios?|editorial note|interpretation(?: of (?:the )?(?:results|findings))?"
        r"|principal findings|comparisons? with (?:other|previous|prior|existing) (?:studies|work|literature)"
    ),
    Role.CONCLUSIONS: (
        rf"{_STUDY}(?:conclusions?|conclusiones|conclusao|conclusoes)(?: general(?:es?)?| finales)?{_OF_STUDY}"
        r"|in (?:conclusion|summary)|(?:concluding|closing|final) (?:remarks?|comments?|thoughts|considerations|notes?)"
        r"|(?:consideraciones|consideracoes|considerations|reflexiones|comentarios|remarques) fina(?:les|is)"
        rf"|(?:(?:public health|policy|clinical|practical|research|study) )*implications?{_OF_STUDY}"
        r"|(?:future|further) (?:directions?|work|research|perspectives?|studies)(?: directions)?|outlook"
        r"|(?:the )?way forward|lessons learn(?:ed|t)|(?:policy )?recommendations|recomendaciones|recomendacoes"
        r"|recommandations|significance"
    ),
    Role.LIMITATIONS: (
        rf"{_STUDY}(?:limitations?|limitacion(?:es)?|limitacao|limitacoes){_OF_STUDY}|caveats|weaknesses{_OF_STUDY}"
        r"|limites(?: (?:de l etude|de (?:notre|cette) etude|do estudo|del estudio))?|limits of (?:the|this|our) study"
    ),
    Role.RESULTS: r"(?:(?:main|study|experimental|empirical|numerical) )?(?:results?|findings)|resultados?|resultats?",
    Role.METHODS: (
        r"(?:(?:study|research|online|star|experimental|detailed|extended) )?(?:methods?|methodology)(?: summary)?"
        r"|materials?|materiales|materiais|materiels?|metodos?|methodes?|metodologia|methodologie"
        r"|experimental(?: procedures?| section)?|(?:procedimientos|procedimentos|aspectos) metodologicos"
    ),
    Role.BODY: r"(?:study|experiment|estudio|estudo|etude) (?:\d|i+|one|two|three)",
    Role.INTRODUCTION: r"introduction|background|introduccion|introducao|antecedentes|contexte",
    Role.ABSTRACT: r"(?:structured |graphical )?abstract|summary|resumen|resumo|resume|synopsis",
    Role.SUMMARY: (
        r"(?:authors?|author s|editors?|editor s|lay|plain (?:language|english)|executive|article|research) summary"
        r"|summary (?:box|points)|key (?:points?|messages?|questions|learning points)|highlights|elife digest"
        r"|research in context|evidence before this study|added value of this study|significance statement"
        r"|implications of all the available evidence|take home messages?|(?:study )?contributions of the study"
        r"|study contributions|learning points|what (?:is|was) (?:already )?(?:known|added|new)\b.*"
        r"|what (?:does )?this (?:study|paper|article|report) adds?\b.*|what (?:are|do) the (?:new findings|implic).*"
        r"|how this study might affect\b.*|why was this study done|(?:puntos|mensajes|pontos|points) (?:cl[ae]v?e?s?"
        r"|chave)|contribuicoes do estudo|que se sabe\b.*|que anade\b.*"
    ),
    Role.REFERENCES: (
        r"(?:selected |cited )?references?(?: list| cited)?|bibliography|(?:literature|works) cited"
        r"|referencias?(?: bibliograficas)?|references bibliographiques|bibliografia|bibliographie"
    ),
    Role.BACK_MATTER: (
        r"acknowledge?ments?|agradecimi?entos?|remerciements?|(?:sources? of )?funding"
        r"|funding (?:statement|information|sources?|support|details)"
        r"|financial (?:support|disclosures?)|role of (?:the )?(?:funding sources?|funders?|sponsors?)"
        r"|(?:fuentes? de |fontes? de |sources? de )?(?:financiacion|financiami?ento|financement)"
        r"|(?:declarations? of |potential |disclosure of )*(?:competing|conflicts? of|conflicting) (?:financial )?"
        r"interests?(?: statement| disclosures?)?|declarations?(?: of interests?)?"
        r"|(?:declaracion de |declaracao de |declaration de )?(?:confli[ct]+os? de interess?es?|"
        r"(?:conflits?|liens?) d interets?)|(?:credit )?(?:authors?|author s|authorship) (?:contributions?"
        r"|information|details|affiliations?)(?: statement)?|contributors|colaboradores|contribui?c(?:ion|iones|ao|oes)"
        r" d[eo]s? (?:los )?autor(?:es|ia)|contributions? des auteurs|(?:data|code) (?:availability|sharing"
        r"|accessibility)(?: statement)?|availability of (?:supporting )?data(?: and materials?)?"
        r"|(?:electronic )?(?:supporting|supplementary|supplemental|additional) (?:information|materials?|files?)"
        r"|supplementary data|materia(?:l|is) suplementa\w+|(?:list of )?abbreviations|footnotes|publisher s note"
        r"|consent for publication|(?:open )?peer review(?: history)?|pre publication history|decision letter"
        r"|author response|keywords?|key words|palabras clave|palavras chave|mots cles|orcid(?: ids?)?"
        r"|open access|how to cite(?: this article)?"
    ),
}
_WHOLE = {role: re.compile(pattern) for role, pattern in _PATTERNS.items()}

# Inside a section these may be its subject, as is disclosure of HIV status. After the Discussion they are
# the journal's boilerplate.
_STATEMENT = re.compile(
    r"ethic(?:s|al)(?: (?:statements?|approval|declarations?|considerations))?(?: and consent to participate)?"
    r"|(?:informed consent|institutional review board|patient consent)(?: statement| for publication)?|disclaimer"
    r"|disclosures?(?: statement)?"
)
_DISCUSSION_WORD = re.compile(r"\b(?:discussions?|discusion(?:es)?|discussao|discussoes)\b")
_GROUP_DISCUSSION = re.compile(r"\b(?:groups?|grupos?|groupes?|focal|panel|fgds?|interviews?|entrevistas?|guides?)\b")
_CLOSING_WORDS = {
    Role.CONCLUSIONS: re.compile(r"\b(?:conclusions?|conclusiones|conclusao|conclusoes)\b"),
    Role.LIMITATIONS: re.compile(r"\b(?:limitations|limitaciones|limitacoes)\b"),
}


def fold(text: str) -> str:
    """Lower case, without accents."""
    return "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))


def words_of(text: str) -> str:
    """Only the words, folded, for comparing titles and headings."""
    return " ".join(re.findall(r"[^\W_]+", fold(text)))


def heading_key(title: str) -> str:
    """A heading without its number, case, accents and punctuation."""
    return words_of(_unnumbered(title))


def _unnumbered(title: str) -> str:
    folded = fold(title[: MAX_HEADING_CHARACTERS + 1]).strip()
    if re.fullmatch(r"(?:[\d.]+ )?(?:\w ){4,}\w", folded):  # s p a c e d letters
        folded = folded.replace(" ", "")
    return _NUMBERING.sub("", folded)


def _role_of_words(words: str) -> Role | None:
    words = _ARTICLES.sub("", words)
    # Summary first: "Implications of all the available evidence" heads a key-points box.
    return next((role for role in (Role.SUMMARY, *_WHOLE) if _WHOLE[role].fullmatch(words)), None)


@lru_cache(maxsize=4096)
def named_role(title: str) -> Role | None:
    """The role that a heading names outright, as in "4. DISCUSSION" or "Strengths and limitations"."""
    if len(title) > MAX_HEADING_CHARACTERS:
        return None
    folded = _unnumbered(title)
    whole = _role_of_words(words_of(folded))
    if whole in OMITTED:
        return whole
    parts = [_role_of_words(words) for part in _JOINERS.split(folded) if (words := words_of(part))]
    if _GROUP_DISCUSSION.search(folded) and parts[:1] != [Role.DISCUSSION]:
        parts = [None if role is Role.DISCUSSION else role for role in parts]
    if Role.DISCUSSION in parts:
        if Role.RESULTS in parts or Role.METHODS in parts:
            return Role.MERGED
        # "Data analysis and interpretation" is no Discussion; "Summary and discussion" is.
        if _DISCUSSION_WORD.search(folded) or all(parts):
            return Role.DISCUSSION
    if Role.CONCLUSIONS in parts and Role.RESULTS in parts:
        return Role.MERGED
    for role in (Role.CONCLUSIONS, Role.LIMITATIONS, Role.RESULTS, Role.METHODS, Role.INTRODUCTION, Role.BODY):
        if role in parts and (role is not Role.CONCLUSIONS or parts[0] or _CLOSING_WORDS[role].search(folded)):
            return role
    return parts[0] if parts and all(role in OMITTED for role in parts) else whole


def mentioned_role(title: str) -> Role | None:
    """The withheld role that a longer heading only mentions, as in "A critical discussion of the model"."""
    words = heading_key(title)
    if _DISCUSSION_WORD.search(words) and not _GROUP_DISCUSSION.search(words):
        return Role.MERGED if re.search(r"\bresult", words) else Role.DISCUSSION
    return next((role for role, word in _CLOSING_WORDS.items() if word.search(words)), None)


def names_discussion(title: str) -> bool:
    """Whether the heading has the word itself, and not only a stand-in such as "Comment"."""
    return bool(_DISCUSSION_WORD.search(heading_key(title)))


def is_statement(title: str) -> bool:
    return bool(_STATEMENT.fullmatch(heading_key(title)))
