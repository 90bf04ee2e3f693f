"""Jobs on a real cluster of several nodes, with their files on an S3 server."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import yaml
from moto.server import ThreadedMotoServer
from prometheus_client.parser import text_string_to_metric_families

from epiqal.config import DATA, load_config
from epiqal.storage import Location
from tests import scripted, tiny
from tests.gate import LARGEST_WAVE, gated_model
from tests.loopback_cluster import loopback_cluster
from tests.servers import free_port
from tests.serving.test_api import case

pytestmark = pytest.mark.ray
AWS = {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="module")
def s3():
    """Gives the URI of a path in a bucket."""
    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    httpx.put(f"http://127.0.0.1:{port}/bucket").raise_for_status()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in AWS.items():
            patch.setenv(name, value)
        yield lambda path: f"s3://bucket/{path}?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
    server.stop()


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def nodes(s3, private):
    with loopback_cluster(private) as cluster:
        cluster.tell(add={"num_cpus": 2, "num_gpus": 2})
        yield cluster


@pytest.fixture(scope="module")
def articles(s3):
    Location.of(s3("articles.jsonl")).write("".join(scripted.article(n).model_dump_json() + "\n" for n in range(6)))
    return s3("articles.jsonl")


def succeed(nodes, *arguments):
    said, code = nodes.job(*arguments)
    assert code == 0, said
    return said


def read_metrics(nodes):
    token = {"Authorization": f"Bearer {nodes.variables['RAY_AUTH_TOKEN']}"}
    # Each node exports its own processes' metrics, and Serve may put its gateway on any of them.
    pages = [httpx.get(url, headers=token).raise_for_status().text for url in nodes.metrics]
    families = [family for page in pages for family in text_string_to_metric_families(page)]
    samples = [sample for family in families for sample in family.samples if sample.name.startswith("ray_epiqal")]
    return {(each.name, each.labels.get("model") or each.labels.get("stage")): each.value for each in samples}


def wait_for_metrics(nodes, expected):
    deadline = time.monotonic() + 30
    while not expected.items() <= (found := read_metrics(nodes)).items() and time.monotonic() < deadline:
        time.sleep(0.5)
    assert {key: found.get(key) for key in expected} == expected


@pytest.mark.model
def test_build_evaluate_and_train_as_jobs_whose_workers_never_see_the_drivers_disk(
    nodes, s3, articles, private, bench, tiny_base
):
    (private / "prompts").mkdir()
    (private / "prompts/preamble.j2").write_text("Read this.")
    (private / "graph.csv").write_bytes((DATA / "demo-graph.csv").read_bytes())
    changes = {
        "subsets": ["A", "B", "C"],
        "prompts": str(private / "prompts"),
        "knowledge": {"graphs": [str(private / "graph.csv")], "mention_model": None, "encoder": None},
        "checking": {"models": ["writer"]},
        "models": {"tiny": {"model": str(tiny_base), "engine": "transformers"}},
        "training": {"model": "tiny", "epochs": 1, "document_tokens": 64},
    }
    config = private / "config.yaml"
    config.write_text(bench.config_file(**changes).read_text())
    run = Location.of(s3("run"))

    succeed(nodes, "build", articles, "--config", config, "--out", run.uri)
    usage = json.loads((run / "stats.json").read())["models"]["writer"]
    bench.build(scripted.as_ingested(6), **changes)
    assert (run / "benchmark.jsonl").read() == (bench.run / "benchmark.jsonl").read_bytes()
    votes = sum(vote.keep is not None for draft in bench.drafts for each in draft.options for vote in each.votes)
    done = {"articles": 6, "items": len(bench.drafts), "votes": votes}
    expected = {(f"ray_epiqal_{name}_total", "01-write-check writer"): count for name, count in done.items()}
    expected |= {(f"ray_epiqal_{name}_total", "writer"): usage[name] for name in ("prompt_tokens", "generated_tokens")}
    wait_for_metrics(nodes, expected)

    succeed(nodes, "evaluate", run.uri, "--config", config, "--out", s3("evaluation"))
    assert {score["em"] for score in json.loads(Location.of(s3("evaluation/scores.json")).read())} == {1}

    assert "AUROC" in succeed(nodes, "train", "evaluator", run.uri, "--config", config, "--out", s3("evaluator"))
    assert Location.of(s3("evaluator/adapter_model.safetensors")).is_file()


@pytest.mark.slow
def test_a_path_that_only_the_driver_has_is_refused_before_any_work(nodes, s3, articles, private, bench):
    if not nodes.hides_private:
        pytest.skip("needs the right to mount a folder")
    local = scripted.write_articles(private / "articles.jsonl", range(2))
    for paths, fault in (([articles, "--out", private / "run"], "run"), ([local, "--out", s3("no")], local.name)):
        said, code = nodes.job("build", *paths, "--config", bench.config_file())
        assert code and f"{private / fault} is not on every node" in said and not bench.log.exists()


@pytest.mark.slow
@pytest.mark.model
def test_the_serve_config_file_deploys_an_adapter_from_the_bucket(nodes, s3, tiny_base, tmp_path):
    for file in Location.of(tiny.make_evaluator(tmp_path / "adapter", tiny_base)).children():
        file.copy_to(Location.of(s3("served")) / file.name)
    config = yaml.safe_load((Path(__file__).parent.parent / "serve.yaml").read_text())
    config["http_options"]["port"] = port = free_port()
    config["applications"][0]["args"] |= {"adapter": s3("served"), "no_token": True, "base": {"engine": "transformers"}}
    (tmp_path / "serve.yaml").write_text(yaml.safe_dump(config))

    def serve(*arguments):
        command = [Path(sys.executable).with_name("serve"), *arguments, "--address", nodes.dashboard]
        return subprocess.check_output(command, env=nodes.variables, text=True)

    serve("deploy", tmp_path / "serve.yaml")
    while not re.search("^    status: (RUNNING|DEPLOY_FAILED)", status := serve("status"), re.M):
        time.sleep(1)
    assert "DEPLOY_FAILED" not in status, status
    assert len(httpx.post(f"http://127.0.0.1:{port}/v1/score", json=case(), timeout=60).json()["probabilities"]) == 3
    wait_for_metrics(nodes, {("ray_epiqal_score_seconds_count", None): 1})
    serve("shutdown", "--yes")


def test_a_build_outlives_the_node_that_its_model_ran_on(nodes, s3, articles, bench):
    """The model asks for more CPUs than the first worker has, so it runs on the node that is added."""
    with gated_model(bench) as gate:
        expected = gate.unbroken(6)
        nodes.tell(add={"num_cpus": 3})
        gate.close_after(40)
        config = bench.config_file(**gate.changes(cpus=3))
        job = nodes.job("build", articles, "--config", config, "--out", s3("survivor"), wait=False)
        gate.wait_until_stalled(job)
        nodes.tell(remove=-1)
        gate.open()
        nodes.tell(add={"num_cpus": 3})
        said = job.communicate()[0]
        nodes.tell(remove=-1)
    assert job.returncode == 0 and "a worker died" in said, said
    assert Location.of(s3("survivor/benchmark.jsonl")).read() == expected and gate.repeated() <= LARGEST_WAVE


@pytest.mark.slow
def test_the_paper_panel_takes_turns_on_2_gpus_and_streams_on_16(nodes, s3, articles, bench):
    paper = load_config("paper").model_dump(mode="json")
    for name, spec in paper["models"].items():
        paper["models"][name] = bench.model(name, gpus=spec["gpus"] or 1)
    config = bench.folder / "paper.yaml"
    config.write_text(json.dumps(paper | {"articles_per_shard": 2}))

    def build(out):
        bench.log.unlink(missing_ok=True)
        said = succeed(nodes, "build", articles, "--config", config, "--out", s3(out))
        turns = [turn.split(", ") for turn in dict.fromkeys(re.findall(r"turn \d+ of \d+ \((.*?)\)", said))]
        together = max(len(line["running"]) + 1 for line in scripted.read_log(bench.log) if line["kind"] == "load")
        return list(map(len, turns)), together, Location.of(s3(f"{out}/benchmark.jsonl")).read()

    turns, together, in_turns = build("two")
    assert turns == [1, 1, 1, 1, 1, 1, 1, 2, 2, 1] and together <= 2
    for gpus in (8, 6):
        nodes.tell(add={"num_cpus": 1, "num_gpus": gpus})
    turns, together, streamed = build("sixteen")
    assert turns == [9, 3] and together >= 4 and streamed == in_turns
