"""Anthropic's Messages API. It has no temperature, and gives no probabilities."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import anthropic

from capcheck.core.errors import CapcheckError
from capcheck.models.budget import Tokens
from capcheck.models.chat import Request
from capcheck.models.endpoint import Endpoint
from capcheck.models.replies import Completion
from capcheck.models.retry import Failure
from capcheck.models.services.base import BatchState, Json, Service

_USAGE = ("input_tokens", "output_tokens")
_ENDINGS = {
    "end_turn": "done",
    "max_tokens": "cut off",
    "model_context_window_exceeded": "cut off",
    "refusal": "refused",
}
# A batch's results give an error's type, and no status.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class AnthropicService(Service):
    sdk = anthropic
    key_variable = "ANTHROPIC_API_KEY"

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        # Models differ in whether, and how, their thinking can be turned off.
        super().__init__(endpoint, timeout, {"thinking": ["disabled", "between_tools", None]})
        key = self.read_key(self.key_variable) or self.read_key("ANTHROPIC_AUTH_TOKEN")
        missing = f"{endpoint.spec} needs a key. Set ANTHROPIC_API_KEY."
        try:
            self._client = anthropic.Anthropic(
                api_key=key,  # with none, the SDK looks for a profile
                base_url=endpoint.url,
                default_query=endpoint.query,
                timeout=self.timeout,
                max_retries=0,
                http_client=self.http_client(),
            )
        except anthropic.AnthropicError:
            raise CapcheckError(missing) from None
        if not (key or self._client.credentials):
            raise CapcheckError(missing)

    def body(self, request: Request, jpegs: Sequence[str], options: Json) -> Json:
        content: list[Json] = [
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/jpeg", "data": jpeg},
            }
            for jpeg in jpegs
        ]
        content.append({"type": "text", "text": request.prompt})
        body = {
            "model": self.endpoint.model,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": request.max_tokens,
        }
        if options["thinking"]:
            body["thinking"] = {"type": options["thinking"]}
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return body

    def send(self, body: Json) -> Completion:
        with self.translating():
            response = self._client.messages.with_raw_response.create(**body)
            return self._read(json.loads(response.http_response.read()))

    def create_batch(self, bodies: Mapping[str, Json], label: str) -> str:
        requests: list[Any] = [{"custom_id": key, "params": body} for key, body in bodies.items()]
        with self.translating():
            return _state(self._client.messages.batches.create(requests=requests)).id

    def batches(self) -> Iterator[BatchState]:
        with self.translating():
            yield from map(_state, self._client.messages.batches.list(limit=100))

    def batch(self, batch_id: str) -> BatchState:
        with self.translating():
            return _state(self._client.messages.batches.retrieve(batch_id))

    def batch_results(self, batch_id: str) -> dict[str, Completion | Failure]:
        with self.translating():
            batches = self._client.messages.batches
            if not batches.retrieve(batch_id).results_url:
                return {}
            lines: list[Json] = [line.to_dict(warnings=False) for line in batches.results(batch_id)]
            return {line["custom_id"]: self._result(line["result"]) for line in lines}

    def _result(self, result: Json) -> Completion | Failure:
        try:
            with self.translating():
                if result["type"] == "succeeded":
                    return self._read(result["message"])
                if result["type"] == "errored":
                    status = _STATUSES.get(result["error"]["error"]["type"], 500)
                    return self.failure(status, result["error"])
                return Failure("busy", "the batch ended before this request was answered")
        except Failure as failure:
            return failure

    def _read(self, message: Json) -> Completion:
        blocks = message["content"]
        usage = message.get("usage") or {}
        sent, received = (int(usage.get(name) or 0) for name in _USAGE)
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Completion(
            text=self.redact(text),
            ending=_ENDINGS.get(message["stop_reason"], "unfinished"),
            usage=Tokens(sent, received) if sent else None,
            thought=any("thinking" in block["type"] for block in blocks),
        )


def _state(batch: Any) -> BatchState:
    if not (batch.id and batch.processing_status):
        raise ValueError("not a batch")
    return BatchState(
        id=batch.id,
        ended=batch.processing_status == "ended",
        size=sum(batch.request_counts.to_dict().values()),
        cancelled=batch.cancel_initiated_at is not None,
    )
