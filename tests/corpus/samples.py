"""One fictional article in every format. Each part has a word that occurs nowhere else."""

from epiqal.corpus.overrides import Overrides
from epiqal.corpus.reading import read_source
from epiqal.corpus.sources import find_sources
from tests.corpus.typesetter import Typesetter

TITLE = "An imaginary outbreak of fever in the harbour town of São Lugar"
SHOWN_WORDS = ("Introword", "Methodword", "Resultword")
WITHHELD_WORDS = ("Discussword", "Concludeword")
OMITTED_WORDS = ("Abstractword", "Referenceword", "Fundword")


def prose(word, sentences=4):
    return " ".join(
        f"{word} was seen in {number} of the homes that the café team visited." for number in range(sentences)
    )


PARTS = [
    ("Abstract", "Abstractword"),
    ("Introduction", "Introword"),
    ("Methods", "Methodword"),
    ("Results", "Resultword"),
    ("Discussion", "Discussword"),
    ("Conclusions", "Concludeword"),
    ("Funding", "Fundword"),
    ("References", "Referenceword"),
]


def sec(title, *contents):
    inner = "".join(part if part.startswith("<") else f"<p>{part}</p>" for part in contents)
    return f"<sec><title>{title}</title>{inner}</sec>"


BODY = "".join(sec(title, prose(word)) for title, word in PARTS[1:-1])


def jats(body=BODY, doi="10.5555/FO.17", kind="research-article", title=TITLE, after="", meta=""):
    return f"""<article article-type="{kind}" xmlns:xlink="http://www.w3.org/1999/xlink"><front>
<journal-meta><journal-title>Fictional Outbreaks</journal-title></journal-meta>
<article-meta><article-id pub-id-type="doi">{doi}</article-id>{meta}
<title-group><article-title>{title}</article-title></title-group>
<pub-date pub-type="collection"><year>2021</year></pub-date>
<pub-date pub-type="epub"><day>3</day><month>2</month><year>2020</year></pub-date>
<permissions><license xlink:href="https://creativecommons.org/licenses/by-nc/4.0/"/></permissions>
<abstract><p>{prose("Abstractword")}</p></abstract></article-meta></front>
<body>{body}</body><back><ref-list><ref>Referenceword</ref></ref-list></back>{after}</article>"""


def markdown(parts=PARTS):
    return f"# {TITLE}\n\n" + "".join(f"## {title}\n\n{prose(word)}\n\n" for title, word in parts)


def plain(parts=PARTS):
    return f"{TITLE}\n\n" + "".join(f"{title}\n{prose(word)}\n\n" for title, word in parts)


def typeset(parts=PARTS, layout=None, sentences=30):
    setter = Typesetter(layout).paragraph(TITLE, "hebo", 16, 0)
    for title, word in parts:
        if title:
            setter.heading(title)
        setter.paragraph(prose(word, 5 if word in OMITTED_WORDS else sentences))
    return setter


def outcomes(path, content=None, overrides=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [one for source in find_sources([str(path)]) for one in read_source(source, overrides or Overrides())]


def outcome(path, content=None, overrides=None):
    (only,) = outcomes(path, content, overrides)
    return only


def assert_well_cut(article):
    for word in SHOWN_WORDS:
        assert word in article.masked_text
    for word in WITHHELD_WORDS:
        assert word not in article.masked_text
        assert word in article.withheld
    for word in OMITTED_WORDS:
        assert word not in article.text
