"""The real server, started from a folder that holds the user's own serve.py."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from serve.schemas import MAX_BODY_BYTES, Case
from serve.scorer import Scorer
from serve.settings import TOKEN_VARIABLE, ServeSettings
from tests import tiny
from tests.serving.server import running
from tests.serving.test_api import TOKEN, case

pytestmark = [pytest.mark.ray, pytest.mark.model]


@pytest.fixture(scope="module")
def adapter(tiny_base, tmp_path_factory):
    return tiny.make_evaluator(tmp_path_factory.mktemp("adapter"), tiny_base)


@pytest.fixture(scope="module")
def ray_folder():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, since it holds sockets
        yield Path(folder)


@pytest.fixture(scope="module")
def server(adapter, tmp_path_factory, ray_folder):
    folder = tmp_path_factory.mktemp("users")
    (folder / "serve.py").write_text("raise SystemExit('the wrong serve')")
    variables = os.environ | {TOKEN_VARIABLE: TOKEN, "RAY_TMPDIR": str(ray_folder)}
    with running(adapter, "base.dtype=float32", cwd=folder, env=variables) as served:
        yield served


@pytest.fixture(scope="module")
def score(server):
    with httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=150) as client:
        yield lambda body, **more: client.post("/v1/score", json=body, **more)


@pytest.fixture(scope="module")
def offline(adapter):
    scorer = Scorer(ServeSettings(adapter=str(adapter), base={"dtype": "float32"}).evaluator(has_gpu=False))
    return [pytest.approx(scorer.score([Case(**case(number))])[0].probabilities, abs=1e-5) for number in range(20)]


def test_bad_and_abandoned_requests_harm_no_others_and_no_document_is_logged(server, score, offline, ray_folder):
    bodies = [case(0), case(document=None), case(document="x" * MAX_BODY_BYTES), case(1)]
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(score, bodies))
        assert [reply.status_code for reply in replies] == [200, 422, 413, 200]
        assert [replies[0].json()["probabilities"], replies[3].json()["probabilities"]] == offline[:2]

        def abandon(number):
            with suppress(httpx.TimeoutException):
                score(
                    case(number, options=[f"option {n} " * 40 for n in range(32)]), timeout=httpx.Timeout(5, read=0.1)
                )
                return False
            return True

        assert sum(pool.map(abandon, range(20))) >= 10
    assert score(case(2)).json()["probabilities"] == offline[2]
    assert httpx.post(f"{server.url}/v1/score", json=case()).status_code == 401
    logs = "".join(file.read_text(errors="replace") for file in ray_folder.glob("ray/session_2*/logs/**/*.*"))
    assert "epiqal-evaluator" in logs and case(0)["document"][:30] not in logs and TOKEN not in logs


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", "1"]
    command += ["--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"]
    command += ["--max-examples", "20", "--header", f"Authorization: Bearer {TOKEN}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Tested: 4" in done.stdout, done.stdout


def test_a_replica_killed_under_load_costs_no_reply(server, score, offline):
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(score, case(number % 20)) for number in range(160)]
        calls[10].result()
        (replica,) = server.replicas()
        replica.kill()
        assert not calls[-1].done()
        assert [call.result().json().get("probabilities") for call in calls] == offline * 8
    while httpx.get(f"{server.url}/readyz").status_code != 200:
        time.sleep(0.2)
    assert replica not in server.replicas()


def test_a_build_gets_the_same_votes_from_the_adapter_and_from_its_endpoint(
    server, adapter, tiny_base, bench, monkeypatch
):
    monkeypatch.setenv("JUDGE_TOKEN", TOKEN)
    forms = [
        {"model": str(tiny_base), "engine": "transformers", "dtype": "float32", "adapter": str(adapter)},
        {"model": "judge", "engine": "evaluator", "base_url": f"{server.url}/v1", "api_key_env": "JUDGE_TOKEN"},
    ]
    votes = []
    for form in forms:
        bench.build(2, models={"judge": form}, checking={"models": ["judge", "writer"], "early_stop": False})
        options = [option for draft in bench.drafts for option in draft.options]
        votes.append([(vote.keep, vote.blind) for option in options for vote in option.votes if vote.model == "judge"])
    assert votes[0] == votes[1] and set(votes[0]) == {(True, True), (False, False)}
