import gzip
import importlib.util
import os
import re
from pathlib import Path

import pytest

import epiqal
from epiqal.errors import UserError
from epiqal.knowledge.concepts import FACTS_PER_RELATION
from epiqal.knowledge.graphs import compile_sources, read_concepts
from epiqal.knowledge.linking import Linker
from epiqal.knowledge.mentions import WINDOW_TOKENS, GlinerMentions, abbreviations, windows
from epiqal.settings import Knowledge
from epiqal.storage import Location
from tests.models import ENCODER
from tests.test_build import PLAIN

BY_NAME = {"mention_model": None, "encoder": None}
GRAPH_MARKER = "zzgraphzz"


def linker(folder, *graphs, **settings):
    store = Location.of(folder / "store")
    return Linker(Knowledge(**BY_NAME | settings), compile_sources(list(map(str, graphs)), store), store)


def written(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    graphs = [next((data / "knowledge" / name).glob("*.*")) for name in ("ekg", "do", "mondo")]
    return linker(tmp_path_factory.mktemp("real"), *graphs)


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        ("Patients with dengue were seen.", "Dengue Fever (eKG-DONs)"),
        ("Kala-azar is endemic.", "Visceral Leishmaniasis (eKG-DONs)"),
    ],
)
def test_an_ontologys_synonyms_lead_to_the_outbreaks(real, text, entity):
    facts = real.facts(text)
    assert entity in facts.entities and any("reported outbreak in" in triple for triple in facts.triples)
    assert len(facts.triples) <= 30


def test_chagas_disease_reaches_its_term_and_no_outbreak(real):
    facts = real.facts("Chagas’ disease was found.")
    assert {entity.partition(" (")[0] for entity in facts.entities} == {"Chagas disease"}
    assert not any("outbreak in" in triple for triple in facts.triples)


def test_an_abbreviation_links_only_through_the_articles_own_definition(real):
    assert real.link("DF", {}) == [] and real.facts("The DF was 3.").status == "no_match"
    text = "Cholera, cholera. We studied visceral leishmaniasis (VL). VL was common, and VL killed."
    assert real.link("VL", abbreviations(text)) == real.link("visceral leishmaniasis", {}) != []
    assert real.link("VL", abbreviations("We measured viral load (VL).")) == []
    assert "leishmaniasis" in real.facts(text).entities[0].lower()


def test_no_disease_name_stands_in_the_source(real):
    root = Path(epiqal.__file__).parent.parent
    source = "\n".join(
        file.read_text() for name in ("epiqal", "pipelines", "ray_app") for file in (root / name).rglob("*.py")
    )
    ontology = {place for place, concept in enumerate(real.index.concepts) if concept.id}
    assert {match.text for match in real.index.find(source) if ontology & set(real.index.named(match.text))} == set()


@pytest.mark.parametrize("folder", ["hetionet", "ibkh"])
def test_hetionet_and_ibkh_are_read(data, tmp_path, folder):
    triples = linker(tmp_path, data / "knowledge" / folder, max_triples=100).facts("On malaria.").triples
    assert "malaria presents with Fever" in triples


def test_ibkh_is_filtered_and_bounded(tmp_path):
    written(tmp_path / "entity/disease_vocab.csv", "name,primary\nmarsh fever,D1\n")
    written(tmp_path / "entity/gene_vocab.csv", "primary,symbol\n" + "".join(f"G{n},gene{n}\n" for n in range(2000)))
    written(tmp_path / "entity/drug_vocab.csv", "primary,name\nX,cure\nY,guess\n")
    written(
        tmp_path / "Relation/Di_G_res.csv", "Disease,Gene,Associate\n" + "".join(f"D1,G{n},1\n" for n in range(2000))
    )
    drugs = 'Drug,Disease,"alleviates, reduces",Treats,Palliates,Inferred_Relation\nX,D1,0,1,0,0\nY,D1,1,0,0,1\n'
    written(tmp_path / "Relation/D_Di_res.csv", drugs)
    (concept,) = read_concepts(Location.of(tmp_path))
    assert [len(facts) for facts in concept.relations()] == [FACTS_PER_RELATION, 1] and concept.facts[
        -1
    ].target == "cure"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.csv", '\ufeffSubject,Relation,Object\r\n\r\nfièvre jaune,spreads_by,"bites, mostly"\r\n,,\r\n'),
        ("g.CSV", "My graph;;\nsubject;predicate;object\nfièvre jaune;spreads by;bites, mostly\n".encode("cp1252")),
        ("g.tsv", "object\thead\trelation\ttail\nx\tfièvre jaune\tspreads by\tbites, mostly\n".encode("utf-16")),
        ("g.tsv.gz", gzip.compress("subject\trelation\tobject\nfièvre jaune\tspreads by\tbites, mostly\n".encode())),
    ],
)
def test_triples_are_read_as_people_save_them(tmp_path, name, content):
    assert linker(tmp_path, written(tmp_path / name, content)).facts("Fievre jaune.").triples == [
        "fièvre jaune spreads by bites, mostly"
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.csv", "a,b,c\n1,2,3\n", "the header must be"),
        ("g.csv", "subject,relation,object\na,b\n", "line 2: 2 cells"),
        ("g.csv", "subject,relation,object\na,b,c, d\n", "line 2: 4 cells"),
        ("g.csv", "", "no header row"),
        ("g.csv.gz", gzip.compress(b"subject,relation,object\n" * 9)[:-12], "damaged"),
        ("g.ttl", "@prefix : <x> .\n:a :b", "not valid Turtle"),
        ("g.ttl", "<a:a> <a:b> <a:c> .", "no disease"),
        ("g.obo", '[Term]\nid: X:1\ndef: "cut sho', "line 3"),
        ("g.json", "[1]", "a mapping of ids"),
        ("g.xlsx", "PK", "a graph is"),
    ],
)
def test_a_broken_graph_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_concepts(Location.of(written(tmp_path / name, content)))


def test_windows_cut_no_word_and_lose_none():
    text = "A short sentence. " * 100 + "Then " + "extraordinarily " * 600 + "long."
    parts = list(windows(text))
    assert (
        " ".join(parts).split() == text.split()
        and max(len(re.findall(r"\w+|\S", part)) for part in parts) <= WINDOW_TOKENS
    )


@pytest.mark.model
def test_an_encoder_links_a_variant_and_embeds_the_graph_once(tmp_path):
    graph = written(tmp_path / "g.csv", "subject,relation,object\nvisceral leishmaniasis,is,bad\nmeasles,is,catching\n")
    stamps = set()
    for threshold, found in ((0.8, [0]), (0.999, [])):
        made = linker(tmp_path, graph, encoder=ENCODER, pooling="mean", link_threshold=threshold)
        assert made.link("leishmaniasis of the viscera", {}) == found and made.link("broken leg", {}) == []
        stamps |= {file.stat().st_mtime_ns for file in (tmp_path / "store").glob("embeddings-*")}
    assert len(stamps) == 1


@pytest.mark.model
@pytest.mark.skipif(not importlib.util.find_spec("gliner"), reason="needs the gliner extra")
def test_gliners_threshold_takes_effect(tmp_path):
    import torch
    from gliner import GLiNER

    torch.manual_seed(0)
    GLiNER.from_config({"model_name": ENCODER, "hidden_size": 32, "max_width": 2}).save_pretrained(tmp_path)
    text = "Marsh fever was common. " * 150
    loose, strict = (GlinerMentions(str(tmp_path), threshold).find(text) for threshold in (0.0, 1.0))
    assert len(loose) >= 300 and strict == [] and all(mention in text for mention in loose)


def test_graph_text_reaches_the_generator_and_no_other_model(bench, tmp_path):
    written(tmp_path / "g.csv", f"subject,relation,object\nmarsh fever,spreads by,{GRAPH_MARKER}\n")
    doubting = bench.model("first", engine_args={"says": {"blind": "No"}})
    changes = {
        "knowledge": BY_NAME | {"graphs": ["g.csv"]},
        "difficulty": {"models": ["second"]},
        "models": {"first": doubting},
    }
    funnel = bench.build(2, subsets=["A", "B", "C"], options=PLAIN, **changes)
    assert {call["kind"] for call in bench.calls if GRAPH_MARKER in call.get("prompt", "")} == {"summary", "write_B"}
    assert (
        bench.asked("labelled")
        and bench.asked("answer")
        and GRAPH_MARKER not in (bench.run / "benchmark.jsonl").read_text()
    )
    assert funnel.subsets["B"].knowledge == {"linked": 2}
    item = next(item for item in bench.items if item.subset == "B")
    assert item.principle and len(item.evidence[item.answer[0]]) >= 2


@pytest.mark.parametrize(("graphs", "status"), [([], "no_graph"), (["g.csv"], "no_match")])
def test_b_builds_without_knowledge_and_says_so(bench, tmp_path, graphs, status):
    written(tmp_path / "g.csv", "subject,relation,object\nhill cough,is,rare\n")
    funnel = bench.build(1, subsets=["B"], options=PLAIN, knowledge=BY_NAME | {"graphs": graphs})
    assert funnel.subsets["B"].knowledge == {status: 1} and bench.items[0].knowledge == status


def test_a_change_in_the_middle_of_a_large_graph_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr("epiqal.knowledge.graphs._SAMPLED_BYTES", 4)
    for time, cases in enumerate(("100", "900")):
        file = written(tmp_path / "terms.csv", f"term,definition\nmarsh fever,It had {cases} cases in all.\n")
        os.utime(file, (time, time))
        (compiled,) = compile_sources([str(file)], Location.of(tmp_path / "store"))
        assert f"had {cases} cases" in compiled.read().decode()
