import json
from collections import Counter

import pytest

from epiqal.audit import audit
from epiqal.storage import Location
from tests import scripted
from tests.evaluating import evaluate


def audit_of(folder, rows):
    (folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return audit(Location.of(folder / "items.jsonl"))


def test_the_released_items_give_the_known_figures(data, epiqal):
    found = {}
    for subset in "ABC":
        found |= json.loads(epiqal("audit", data / f"released/items/all_{subset}.jsonl", "--json").out)
    assert [found[subset]["n"] for subset in "ABC"] == [475, 478, 479]
    assert [round(found[subset]["em"]["longest"], 3) for subset in "ABC"] == [0.379, 0.322, 0.505]
    assert [round(found[subset]["em"]["random_one"], 3) for subset in "ABC"] == [0.314, 0.205, 0.218]
    assert all({"longest", "answer_count"} <= set(found[subset]["cues"]) for subset in "BC")
    assert found["A"]["right_and_wrong"] == ["79", "96", "142", "480"]


def test_each_rule_and_its_chance(tmp_path):
    options = ["Wells only", "Tap", "River water", "Every tanker"]
    rows = [
        {"id": n, "subset": "A", "question": f"Which river {n}?", "options": options, "answer": answer}
        for n, answer in enumerate([[3], [2], [1], [], [0, 1]])
    ]
    found = audit_of(tmp_path, rows)["A"]
    assert found.em == pytest.approx(
        {
            "random_one": 0.15,
            "first": 0,
            "longest": 0.2,
            "shortest": 0.2,
            "most_overlap": 0.2,
            "fewest_absolutes": 0.2,
            "all": 0,
            "none": 0.2,
        }
    )
    assert (found.chance["longest"], found.chance["none"], found.cues) == (0.15, 0.2, [])
    assert found.interval["longest"] == pytest.approx((0.0362, 0.6245), abs=1e-4)


def test_repeats_and_stray_evidence_are_found(tmp_path):
    row = {"question": "Which ward had most cases of fever?", "options": ["North", "north.", "South"], "answer": [2]}
    evidence = {"document": "Short.", "evidence": [[{"start": 0, "end": 6}], [{"start": 3, "end": 99}], []]}
    found = audit_of(tmp_path, [row | {"id": "a"} | evidence, row | {"id": "b"}])["all"]
    assert (found.duplicate_options, found.near_duplicates) == (["a", "b"], [("a", "b")])
    assert (found.evidence_found, found.evidence) == (1, 2)


def test_selection_also_hides_which_option_echoes_the_stem(bench, script):
    def echoing(model, request, sample):
        if scripted.kind_of(request.prompt) != "write_C":
            return None
        item = json.loads(scripted.reply_to(request.prompt))
        item["question"] += " " + item["correct"][0]["text"].split()[0]
        return json.dumps(item)

    script(echoing)
    bench.logged = False
    cues = []
    for balance in (False, True):
        bench.build(150, subsets=["C"], checking={"models": ["writer"]}, options={"balance_length": balance})
        cues.append(audit(Location.of(bench.run))["C"].cues)
    assert {"longest", "most_overlap"} <= set(cues[0]) and cues[1] == []


@pytest.mark.slow
def test_a_generator_that_favours_the_longest_leaves_no_cue_in_1500_items(bench):
    bench.logged = False
    settings = {"subsets": ["A", "B", "C"], "checking": {"models": ["writer"]}}
    funnel = bench.build(500, **settings)
    found = audit(Location.of(bench.run))
    pooled = audit_of(bench.folder, [item | {"subset": None} for item in bench.lines("benchmark.jsonl")])["all"]
    counts = Counter(min(len(item.answer), 2) for item in bench.items)
    for name, each in (found | {"all": pooled}).items():
        print(name, each.n, {rule: round(each.em[rule] - each.chance[rule], 3) for rule in each.em})
    print(counts)
    assert funnel.kept >= 0.7 * 1500 and pooled.cues == []
    # Over the whole build: in one subset of 500, the seeded plan's own luck has a deviation of about 1.4 points.
    assert all(pooled.em[rule] - pooled.chance[rule] <= 0.03 for rule in pooled.em)
    assert [counts[size] / funnel.kept for size in range(3)] == pytest.approx([0.1, 0.55, 0.35], abs=0.03)

    bench.build(500, options={"balance_length": False}, **settings)
    unselected = audit(Location.of(bench.run))
    print({name: (each.em["longest"], each.chance["longest"]) for name, each in unselected.items()})
    assert all("longest" in each.cues for each in unselected.values())


def test_a_model_is_scored_without_the_article_and_without_the_question(bench, cluster, epiqal, tmp_path):
    bench.build(4)
    bench.log.unlink()
    found = json.loads(
        epiqal("audit", bench.run, "--config", bench.config_file(), "--out", tmp_path / "out", "--json").out
    )
    assert found["A"]["models"] == {"first": {"no_article": 1, "options_only": 1}}
    prompts = [call["prompt"] for call in scripted.read_log(bench.log) if "prompt" in call]
    assert not any("## Results" in prompt for prompt in prompts)
    assert sum("marsh fever" in prompt for prompt in prompts) == len(prompts) / 2 == len(bench.items)


def test_the_audit_and_an_evaluation_never_share_a_folder(bench, cluster, epiqal):
    bench.build(2)
    evaluate(bench, bench.run / "evaluation")
    scored = (bench.run / "evaluation/predictions.jsonl").read_bytes()
    settings = (bench.run, "--config", bench.config_file(), "--out")
    assert "another kind (evaluation)" in epiqal("audit", *settings, bench.run / "evaluation").err
    assert (bench.run / "evaluation/predictions.jsonl").read_bytes() == scored
    assert epiqal("audit", *settings, bench.run / "audit").code == 0
    assert "another kind (audit)" in epiqal("evaluate", *settings, bench.run / "audit").err
    assert epiqal("report", bench.run).code == 0 and (bench.run / "report-files/scores.csv").is_file()
