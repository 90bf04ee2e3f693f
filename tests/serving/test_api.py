"""The routes in this process, over a real engine with a tiny model."""

import asyncio
import json
from pathlib import Path

import httpx
import pytest
import yaml
from fastapi.testclient import TestClient

from epiqal.engines.transformers_engine import TransformersEngine
from epiqal.errors import UserError
from epiqal.evaluator import Judgement
from serve.api import make_api
from serve.schemas import MAX_BODY_BYTES, Case
from serve.scorer import Scorer
from serve.settings import TOKEN_VARIABLE, ServeSettings
from tests import tiny

pytestmark = pytest.mark.model
TOKEN = "a-secret-of-some-length"


def case(number=1, **changes):
    return {key: tiny.item(number)[key] for key in ("document", "question", "options")} | changes


@pytest.fixture(scope="module")
def served(tiny_base, tmp_path_factory):
    adapter = tiny.make_evaluator(tmp_path_factory.mktemp("adapter"), tiny_base)
    return ServeSettings(adapter=str(adapter), base={"dtype": "float32", "context_tokens": 1200}, max_pending=32)


@pytest.fixture(scope="module")
def scorer(served):
    return Scorer(served.evaluator(has_gpu=False))


@pytest.fixture(scope="module")
def backend(scorer):
    class Backend:
        ready = True

        async def judge(self, case):
            return scorer.score([case])[0]

        async def is_ready(self):
            return self.ready

    return Backend()


@pytest.fixture(scope="module")
def api(backend, served):
    return make_api(backend, served, "tiny@1", None)


@pytest.fixture
def client(api):
    return TestClient(api)


def test_a_reply_has_the_answer_and_scores_a_selection_against_it(client):
    reply = client.post("/v1/score", json=case()).json()
    assert reply.keys() == {"probabilities", "answer", "model", "reduced"} and not reply["reduced"]
    assert reply["answer"] == [place for place, chance in enumerate(reply["probabilities"]) if chance >= 0.5]
    same, every = (client.post("/v1/score", json=case(selected=it)).json() for it in (reply["answer"], [0, 1, 2]))
    assert (same["f1"], same["exact_match"]) == (1, True)
    assert every["f1"] == pytest.approx(2 * len(reply["answer"]) / (3 + len(reply["answer"])))
    assert client.post("/v1/score", json=case(document=tiny.item(1, sentences=80)["document"])).json()["reduced"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (case(document=None), 422, "body.document"),
        (case(question=" "), 422, "body.question: is blank"),
        (case(options=["x"] * 33), 422, "at most 32"),
        (case(options=["\ud800"]), 422, "body.options.0"),
        (case(selected=[3]), 422, "only 3 options"),
        (case(question="why " * 900), 422, "exceed the context of 1200"),
        (case(document="x" * MAX_BODY_BYTES), 413, "4,194,304 bytes"),
    ],
    ids=["null", "blank", "options", "half a character", "selected", "context", "body"],
)
def test_a_bad_request_is_told_its_cause_and_never_its_document(client, body, status, cause):
    reply = client.post(
        "/v1/score", content=iter([json.dumps(body).encode()]), headers={"Content-Type": "application/json"}
    )
    assert reply.status_code == status and cause in reply.json()["detail"] and case()["document"] not in reply.text


def test_a_case_that_cannot_be_scored_costs_its_batch_nothing(client, scorer, monkeypatch):
    alone = [client.post("/v1/score", json=case(number)).json() for number in (2, 1)]
    batch = {"cases": [case(2), case(question="why " * 900), case(1)]}
    first, problem, last = client.post("/v1/score/batch", json=batch).json()["results"]
    assert "exceed the context" in problem["detail"]
    assert first["probabilities"] + last["probabilities"] == pytest.approx(
        alone[0]["probabilities"] + alone[1]["probabilities"], abs=1e-5
    )

    submit = TransformersEngine.submit

    def fail_on_poison(engine, ticket, request):
        submit(engine, ticket, request)
        if "poison" in request.prompt:
            raise MemoryError(request.prompt)

    monkeypatch.setattr(TransformersEngine, "submit", fail_on_poison)
    first, lost, last = scorer.score([Case(**each) for each in (case(2), case(question="poison"), case(1))])
    assert lost.detail == "the evaluator failed with MemoryError"
    assert first.probabilities == pytest.approx(alone[0]["probabilities"], abs=1e-5)
    assert last.probabilities == pytest.approx(alone[1]["probabilities"], abs=1e-5)


def test_overload_and_a_silent_evaluator_give_503(served):
    async def scenario():
        released = asyncio.Event()

        class Slow:
            async def judge(self, case):
                await released.wait()
                return Judgement([0.5] * 3, reduced=False)

        api = make_api(Slow(), served.model_copy(update={"timeout_seconds": 1}), "slow", None)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://server") as client:
            calls = [asyncio.create_task(client.post("/v1/score", json=case())) for _ in range(33)]
            replies = [await call for call in asyncio.as_completed(calls)]
            released.set()
            return replies, await client.post("/v1/score", json=case())

    (first, *rest), after = asyncio.run(scenario())
    assert first.status_code == 503 and "overloaded" in first.text and first.headers["Retry-After"]
    assert all("no evaluator answered" in reply.text for reply in rest) and after.status_code == 200


def test_a_token_guards_the_scores_and_not_the_health_checks(backend, served, monkeypatch):
    with pytest.raises(UserError, match=TOKEN_VARIABLE):
        served.token_hash()
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    client = TestClient(make_api(backend, served, "tiny@1", served.token_hash()))
    sent = [{}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": f"Bearer {TOKEN}"}]
    assert [client.post("/v1/score", json=case(), headers=each).status_code for each in sent] == [401, 401, 200]
    assert client.post("/v1/score/batch", json={"cases": [case()]}).status_code == 401
    assert [client.get(route).status_code for route in ("/healthz", "/readyz", "/docs")] == [200] * 3
    monkeypatch.setattr(backend, "ready", False)
    assert [client.get(route).status_code for route in ("/healthz", "/readyz")] == [200, 503]


def test_an_open_address_needs_a_token_or_the_flag(epiqal, served, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    done = epiqal("serve", served.adapter, "--host", "0.0.0.0")
    assert done.code == 2 and "--no-token" in done.err
    assert "holds no epiqal.json" in epiqal("serve", Path(served.adapter).parent).err


def test_the_shipped_configs_follow_rays_and_serves_schemas():
    from ray.autoscaler._private.util import prepare_config, validate_config
    from ray.serve.schema import ServeDeploySchema

    root = Path(__file__).parents[2]
    launcher = prepare_config(yaml.safe_load((root / "cluster.yaml").read_text()))
    validate_config(launcher)
    assert launcher["auth_mode"] == "token" and "--dashboard-host=127.0.0.1" in launcher["head_start_ray_commands"][-1]
    deployed = ServeDeploySchema.model_validate(yaml.safe_load((root / "serve.yaml").read_text()))
    assert deployed.http_options.host == "127.0.0.1"
    assert ServeSettings(**deployed.applications[0].args).base["engine"] == "vllm"
