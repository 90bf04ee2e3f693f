"""The openai engine, against servers that misbehave."""

import itertools
import threading
import time
from contextlib import closing, contextmanager

import pytest

from epiqal.engines.base import Request, generate
from epiqal.engines.openai_engine import FAILURES_IN_A_ROW, OpenAIEngine
from epiqal.engines.spec import ModelSpec
from epiqal.errors import EpiqalError, UserError
from tests import scripted
from tests.servers import completion, serving


@contextmanager
def engine_for(respond, **settings):
    with serving(respond) as server:
        spec = ModelSpec(model="m", engine="openai", base_url=f"{server.url}/v1", **settings)
        with closing(OpenAIEngine(spec)) as engine:
            yield engine, server.calls


def requests(count):
    return [Request(f"question {number}", 10) for number in range(count)]


def echo(call):
    return completion(call.body["messages"][0]["content"])


def test_every_row_finishes_under_a_rate_limit():
    slots = threading.Semaphore(2)

    def limited(call):
        if not slots.acquire(blocking=False):
            return 429, "slow down", {"Retry-After": "0.05"}
        time.sleep(0.01)
        slots.release()
        return echo(call)

    with engine_for(limited, retries=0) as (engine, calls):
        replies = generate(engine, requests(30))
    assert [reply.samples[0].text for reply in replies] == [request.prompt for request in requests(30)]
    assert len(calls) > 30 and calls[0].path == "/v1/chat/completions"


def test_retry_after_is_obeyed():
    times = []

    def once(call):
        times.append(time.monotonic())
        return (503, "busy", {"Retry-After": "1"}) if len(times) == 1 else echo(call)

    with engine_for(once) as (engine, _):
        generate(engine, requests(1))
    assert times[1] - times[0] >= 1


def test_a_wrong_key_stops_at_once_and_is_not_repeated(monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    refusing = engine_for(
        lambda call: (401, f"bad {call.headers['Authorization']}", {}), api_key_env="MY_KEY", concurrency=2
    )
    with refusing as (engine, calls), pytest.raises(UserError, match=r"HTTP 401: bad Bearer \[key\]"):
        generate(engine, requests(50))
    assert len(calls) <= 2


def test_a_burst_of_errors_does_not_stop_the_run():
    count = itertools.count()
    with engine_for(lambda call: (500, "oops", {}) if 100 <= next(count) < 121 else echo(call), retries=0) as (
        engine,
        _,
    ):
        replies = generate(engine, requests(512))
    assert sum(reply.failure == "failed" for reply in replies) == 21


def test_an_endpoint_that_always_fails_stops_the_run_early():
    with (
        engine_for(lambda call: (500, "oops", {}), retries=0) as (engine, calls),
        pytest.raises(EpiqalError, match="in a row"),
    ):
        generate(engine, requests(512))
    assert len(calls) <= FAILURES_IN_A_ROW + 8 + 1  # those in flight, and the probe


@pytest.mark.parametrize(
    "fault",
    [
        None,
        (200, "<html>gateway</html>", {}),
        {"choices": []},
        [],
        (502, "", {}),
        (504, "took too long", {}),
        (500, "temperature", {}),
    ],
)
def test_a_passing_fault_is_retried(fault):
    count = itertools.count()
    with engine_for(lambda call: echo(call) if next(count) else fault) as (engine, _):
        (reply,) = generate(engine, requests(1))
    assert (reply.samples[0].text, reply.refused) == ("question 0", [])


@pytest.mark.parametrize("refusal", [(400, "filtered", {}), completion("", finish="content_filter")])
def test_prompts_that_a_filter_refuses_fail_without_stopping_the_run(refusal):
    with engine_for(lambda call: refusal if "question" in str(call.body["messages"]) else echo(call)) as (engine, _):
        assert {reply.failure for reply in generate(engine, requests(60))} == {"failed"}


def test_settings_that_a_model_refuses_are_dropped_and_marked():
    def picky(call):
        for name in ("chat_template_kwargs", "temperature", "n", "logprobs", "max_tokens"):
            if name in call.body:
                return 400, {"error": {"message": f"Unsupported parameter: '{name}'\nSee the docs."}}, {}
        return completion(str(call.body["seed"]))

    with engine_for(picky) as (engine, calls):
        (reply,) = generate(engine, [Request("vote", 10, temperature=1, n=3, logprobs=True)])
    assert [sample.text for sample in reply.samples] == ["0", "1", "2"]
    assert reply.refused == ["logprobs", "n", "temperature"] and calls[-1].body["max_completion_tokens"] == 10


def test_null_content_and_a_long_prompt_are_told_apart():
    def respond(call):
        if call.body["messages"][0]["content"].endswith("0"):
            return completion(None, finish="length")
        return 400, "This model's maximum context length is 8192 tokens; lower max_tokens.", {}

    with engine_for(respond) as (engine, _):
        cut, long = generate(engine, requests(2))
    assert (cut.samples[0].text, cut.samples[0].finish, long.failure) == ("", "length", "too_long")


def test_a_build_on_an_endpoint_sends_one_user_turn_and_stores_no_key(bench, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    with serving(lambda call: completion(scripted.reply_to(call.body["messages"][0]["content"]))) as server:
        remote = {"model": "m", "engine": "openai", "base_url": server.url, "api_key_env": "MY_KEY"}
        assert bench.build(2, models={"writer": remote}).kept
    assert {message["role"] for call in server.calls for message in call.body["messages"]} == {"user"}
    assert server.calls[0].headers["Authorization"] == "Bearer sk-secret"
    assert not any(b"sk-secret" in file.read_bytes() for file in bench.run.rglob("*") if file.is_file())
