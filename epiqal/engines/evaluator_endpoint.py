"""A served evaluator, called as a model. A request's prompt is the JSON body, and its reply is the judgement."""

import json
from typing import Any

import httpx

from epiqal.engines.base import Reply, Request, Sample
from epiqal.engines.openai_engine import OpenAIEngine
from epiqal.engines.spec import ModelSpec
from epiqal.errors import UserError


class EvaluatorEndpoint(OpenAIEngine):
    """Keys, retries and rate limits are as for any other server."""

    _ROUTE = "score"
    _EXPECTED = "an evaluator's reply"
    _TRIFLE = Request(json.dumps({"document": "It rained.", "question": "What fell?", "options": ["Rain"]}), 1)

    def served_model(self) -> str:
        """The adapter's name and a hash of its contents."""
        try:
            response = self._client.post(self._ROUTE, json=self._body(self._TRIFLE, 0))
            return str(response.raise_for_status().json()["model"])
        except httpx.HTTPStatusError:
            cause = f"HTTP {response.status_code}: {self._message(response)}"
        except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
            cause = f"{type(error).__name__}: {error}"
        raise UserError(f"no evaluator answers at {self._spec.base_url} ({cause})")

    def _body(self, request: Request, first_sample: int) -> dict[str, Any]:
        body: dict[str, Any] = json.loads(request.prompt)
        return body

    def _read(self, answer: dict[str, Any]) -> Reply:
        if self._spec.revision and answer["model"] != self._spec.revision:
            return Reply(failure="failed", detail=f"the endpoint now serves {answer['model']}")
        judgement = {"probabilities": list(map(float, answer["probabilities"])), "reduced": bool(answer["reduced"])}
        return Reply(samples=[Sample(text=json.dumps(judgement))])


def served_model(spec: ModelSpec) -> str:
    endpoint = EvaluatorEndpoint(spec)
    try:
        return endpoint.served_model()
    finally:
        endpoint.close()
