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
