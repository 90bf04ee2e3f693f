import json
import subprocess
import sys

import pytest

from epiqal import UserError, load_benchmark, score


def lines(file, *rows, encoding="utf-8", end="\n"):
    file.write_bytes("".join(json.dumps(row, ensure_ascii=False) + end for row in rows).encode(encoding))
    return file


def test_table_3_is_reproduced_but_for_its_misprint(data, epiqal):
    folder = data / "released/table3"
    ours = {}
    for subset in "ABC":
        outcome = epiqal(
            "score", folder / f"gold_{subset}.jsonl", folder / f"pred_{subset}.jsonl", "--empty-f1", 0, "--json"
        )
        ours |= {(subset, row["model"], row["cot"]): row for row in json.loads(outcome.out)}
    printed = {
        (row["subset"], row["model"], row["cot"]): row for row in map(json.loads, (folder / "printed.jsonl").open())
    }
    assert len(printed) == 60 and {(row["n"], row["subset"]) for row in ours.values()} == {(500, None)}
    assert all(abs(ours[key]["f1"] - row["f1"]) < 0.001 for key, row in printed.items())
    differing = {key: ours[key]["em"] for key, row in printed.items() if ours[key]["em"] != row["em"]}
    assert differing == {("C", "Qwen3-30B-A3B-Instruct-2507", True): 0.568}


def test_each_status_counts_as_it_should(tmp_path):
    gold = lines(tmp_path / "gold", *({"id": n, "answer": [] if n < 2 else [0, 1]} for n in range(7)))
    given = [([], None), (None, None), ([1, 1, 2], None), ([0, 1], "truncated"), (None, "too_long"), (None, "failed")]
    rows = [{"id": n, "model": "m", "answer": answer, "status": status} for n, (answer, status) in enumerate(given)]
    predictions = lines(tmp_path / "predictions", *rows)
    (result,) = score(gold, predictions)
    assert (result.n, result.f1, result.em) == (4, 1.5 / 4, 1 / 4)
    assert result.counts == dict.fromkeys(
        ["abstained", "unparsed", "answered", "truncated", "too_long", "failed", "missing"], 1
    )
    assert score(gold, predictions, empty_f1=0)[0].f1 == 0.5 / 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fingerprint": "other"}, "has changed since"),
        ({"id": "2"}, "has no item"),
        ({"model": "first"}, "given twice"),
        ({"answer": ["B"]}, "line 2: answer.0"),
        ({"answer": [True]}, "line 2: answer.0"),
        ({"status": "abstained"}, "does not go with"),
        ({"format_version": 2}, "newer than"),
    ],
)
def test_a_faulty_prediction_is_refused(tmp_path, change, message):
    gold = lines(tmp_path / "gold", {"id": "1", "answer": [0], "fingerprint": "f"})
    row = {"id": "1", "model": "second", "answer": [0]}
    with pytest.raises(UserError, match=message):
        score(gold, lines(tmp_path / "predictions", row | {"model": "first"}, row | change))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_files_are_read_as_people_save_them(tmp_path, encoding):
    gold = lines(tmp_path / "gold", {"id": "é", "answer": [0]})
    predictions = lines(
        tmp_path / "my réponses", {"id": "é", "model": "m", "answer": [0]}, encoding=encoding, end="\r\n\r\n"
    )
    assert score(gold, predictions)[0].em == 1


def test_the_authors_benchmark_file_is_read(data):
    items = load_benchmark(data / "released/original_layout/C/final_qa.json")
    assert len(items) == 65 and all(len(item.answer) == 1 and len(item.document) > 1000 for item in items)


def test_help_and_score_load_neither_ray_nor_torch(tmp_path):
    gold = lines(tmp_path / "gold", {"id": "1", "answer": [0], "model": "[red]m"})
    for arguments, shown in ((["--help"], "build"), (["score", gold, gold], "[red]m")):
        command = [sys.executable, "-X", "importtime", "-m", "ray_app.cli", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert shown in done.stdout and "epiqal" in imported and not imported & {"ray", "torch"}


def test_an_item_edited_by_hand_no_longer_matches_its_predictions(bench, tmp_path):
    bench.build(1)
    item = bench.items[0].model_dump()
    predictions = lines(tmp_path / "p", {"id": item["id"], "model": "second", **item})
    assert [(each.em, each.roles) for each in score(bench.run, predictions) if each.n] == [(1, ["checker"])]
    with pytest.raises(UserError, match="has changed since"):
        score(lines(tmp_path / "gold", item | {"question": "Another?"}), predictions)


def test_foreign_fields_under_our_names_do_not_stop_scoring(tmp_path):
    gold = lines(tmp_path / "gold", {"id": "1", "answer": [0], "topic": {"x": 1}, "options": 4, "round": "final"})
    assert score(gold, lines(tmp_path / "p", {"id": "1", "model": "m", "answer": [0]}))[0].em == 1


@pytest.mark.parametrize(("subset", "printed"), [("A", 0.712), ("B", 0.442), ("C", 0.478)])
def test_the_authors_own_predictions_give_their_printed_score(data, subset, printed):
    file = data / f"released/original_layout/{subset}/model_Qwen3-8B_noCOT_paper.json"
    (found,) = score(data / f"released/table3/gold_{subset}.jsonl", file)
    assert (found.n, found.em, found.cot) == (500, printed, False)


@pytest.mark.parametrize("subset", "ABC")
def test_the_authors_results_file_holds_the_same_items_and_their_topics(data, subset):
    folder = data / "released/original_layout" / subset
    plain = {item.id: item.fingerprint for item in load_benchmark(folder)}
    items = load_benchmark(folder / "final_results.json")
    assert len(items) == 10 and all(plain[item.id] == item.fingerprint for item in items)
    assert all(bool(item.topic and item.topic_class) == (subset != "C") for item in items)
    assert all(bool(item.stems) == (subset != "A") for item in items)


def test_the_authors_evaluation_folder_and_its_combined_files_are_read(tmp_path):
    gold = lines(tmp_path / "gold", {"id": "0", "answer": [1]}, {"id": "1", "answer": []})
    for mode, picks in (("COT", ["1", "1"]), ("noCOT", ["1", "An option's text", "7"])):
        (tmp_path / mode / "model").mkdir(parents=True)
        (tmp_path / mode / "model/m-1.5.json").write_text(json.dumps({"0": picks, "1": []}, indent=4))
    assert [(s.model, s.cot, s.f1) for s in score(gold, tmp_path)] == [("m-1.5", False, 0.75), ("m-1.5", True, 1)]
    assert [s.cot for s in score(gold, tmp_path / "COT") + score(gold, tmp_path / "COT/model")] == [True, True]
    combined = lines(tmp_path / "COT/answer_comparison.json", {"0": {"org/m": ["1"], "n": [], "ref_ans": ["1"]}})
    assert [(s.model, s.cot, s.em) for s in score(gold, combined)] == [("n", True, 0), ("org/m", True, 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"0": {"m": {"f1": 1, "exact_match": 1}}}', "item 0: an answer in the EpiQAL authors' layout is a list"),
        ('{"0": ["1"], "0": ["2"]}', "key 0 is given twice"),
        ('{\n"0": ["1"],\n', "line 3: not valid JSON"),
        ("", "holds no predictions"),
    ],
)
def test_a_file_that_is_not_predictions_is_refused(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(UserError, match=message):
        score(lines(tmp_path / "gold", {"id": "0", "answer": [1]}), tmp_path / "m.json")
