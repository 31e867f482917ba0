"""Chat Completions, from OpenAI or from a compatible server."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import openai

from capcheck.core.errors import CapcheckError
from capcheck.models.budget import Tokens
from capcheck.models.chat import Request
from capcheck.models.endpoint import Endpoint
from capcheck.models.replies import Completion, Token
from capcheck.models.retry import Failure
from capcheck.models.services.base import BatchState, Json, Service, json_lines

SERVER_KEY = "CAPCHECK_SERVER_KEY"
UPLOAD_SECONDS = 3 * 24 * 3600  # a batch's images are kept this long: its 24 hours, with room
_CHAT = "/v1/chat/completions"
_USAGE = ("prompt_tokens", "completion_tokens")
_CUT_OFF = "could not finish the message"  # a 400, when thinking uses up the cap
_ENDINGS = {"stop": "done", None: "done", "length": "cut off", "content_filter": "refused"}


class OpenAIService(Service):
    sdk = openai

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        vendor = not endpoint.compatible
        options: dict[str, list[Any]] = {
            "temperature": [0, None],
            "logprobs": [20, 5, None],
            # Reasoning models give probabilities only at an effort of "none", which some lack.
            # It is also what turns thinking off on Ollama.
            "reasoning_effort": ["none", "low", None],
            # This turns it off on a server that runs the model's own chat template.
            "chat_template_kwargs": [None] if vendor else [{"enable_thinking": False}, None],
            "response_format": [True] if vendor else [True, False],
            "max_completion_tokens": [True] if vendor else [False, True],
        }
        super().__init__(endpoint, timeout, options)
        self.extras = () if vendor else ("chat_template_kwargs", "reasoning_effort")
        self.key_variable = "OPENAI_API_KEY" if vendor else SERVER_KEY
        key = self.read_key(self.key_variable)
        if vendor and not key:
            raise CapcheckError(f"{endpoint.spec} needs a key. Set OPENAI_API_KEY.")
        key = key or "none"  # the SDK insists on one
        self._client = openai.OpenAI(
            api_key=key,
            base_url=endpoint.url,
            default_query=endpoint.query,
            default_headers=None if vendor else _without_the_account(key),
            timeout=self.timeout,
            max_retries=0,
            http_client=self.http_client(),
        )

    def body(self, request: Request, jpegs: Sequence[str], options: Json) -> Json:
        vendor = not self.endpoint.compatible
        detail = {"detail": "high"} if vendor else {}
        content: list[Json] = [
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{jpeg}", **detail}}
            for jpeg in jpegs
        ]
        content.append({"type": "text", "text": request.prompt})
        cap = "max_completion_tokens" if options["max_completion_tokens"] else "max_tokens"
        body = {
            "model": self.endpoint.model,
            "messages": [{"role": "user", "content": content}],
            cap: request.max_tokens,
            "temperature": options["temperature"],
            "reasoning_effort": options["reasoning_effort"],
            "chat_template_kwargs": options["chat_template_kwargs"],
        }
        if (request.choices or request.verdicts) and options["logprobs"]:
            body |= {"logprobs": True, "top_logprobs": options["logprobs"]}
        if request.schema and options["response_format"]:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {name: value for name, value in body.items() if value is not None}

    def send(self, body: Json) -> Completion:
        # The SDK takes fields that it does not know only as an extra body.
        known = {name: body[name] for name in ("model", "messages")}
        create = self._client.chat.completions.with_raw_response.create
        try:
            with self.translating():
                return self._read(json.loads(create(**known, extra_body=body).content))
        except Failure as failure:
            return _cut_off(failure)

    def create_batch(self, bodies: Mapping[str, Json], label: str) -> str:
        lines = (
            json.dumps({"custom_id": key, "method": "POST", "url": _CHAT, "body": body}) + "\n"
            for key, body in bodies.items()
        )
        with self.translating():
            upload = self._client.files.create(
                file=("capcheck.jsonl", "".join(lines).encode()),
                purpose="batch",
                expires_after={"anchor": "created_at", "seconds": UPLOAD_SECONDS},
            )
            batch = self._client.batches.create(
                input_file_id=upload.id,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"capcheck": label},
            )
            return self._state(batch).id

    def batches(self) -> Iterator[BatchState]:
        with self.translating():
            yield from map(self._state, self._client.batches.list(limit=100))

    def batch(self, batch_id: str) -> BatchState:
        with self.translating():
            return self._state(self._client.batches.retrieve(batch_id))

    def batch_results(self, batch_id: str) -> dict[str, Completion | Failure]:
        with self.translating():
            batch = self._client.batches.retrieve(batch_id)
            files = filter(None, (batch.output_file_id, batch.error_file_id))
            contents = [self._client.files.content(file).content for file in files]
            lines = [line for content in contents for line in json_lines(content)]
            return {line["custom_id"]: self._result(line) for line in lines}

    def _result(self, line: Json) -> Completion | Failure:
        try:
            with self.translating():
                if not (response := line.get("response")):
                    return Failure("busy", "the batch ended before this request was answered")
                if response["status_code"] != 200:
                    return _cut_off(self.failure(response["status_code"], response["body"]))
                return self._read(response["body"])
        except Failure as failure:
            return failure

    def _state(self, batch: Any) -> BatchState:
        if not (batch.id and batch.status):
            raise ValueError("not a batch")
        failure = None
        if batch.status == "failed":
            errors = (batch.errors and batch.errors.data) or []
            failure = self.failure(400, errors[0].to_dict() if errors else {})
            if errors and errors[0].code == "token_limit_exceeded":
                failure.kind = "busy"
        return BatchState(
            id=batch.id,
            ended=batch.status in ("completed", "failed", "expired", "cancelled"),
            label=(batch.metadata or {}).get("capcheck", ""),
            cancelled=batch.status == "cancelled",
            failure=failure,
        )

    def _read(self, reply: Json) -> Completion:
        if reply.get("error"):  # some gateways report errors with status 200
            raise self.failure(502, reply)
        choice = reply["choices"][0]
        message = choice["message"]
        usage = reply.get("usage") or {}
        text = message.get("content") or ""
        thought = (
            (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            or message.get("reasoning")
            or message.get("reasoning_content")
            or "<think>" in text
        )
        ending = _ENDINGS.get(choice.get("finish_reason"), "unfinished")
        sent, received = (int(usage.get(name) or 0) for name in _USAGE)
        written = int((usage.get("prompt_tokens_details") or {}).get("cache_write_tokens") or 0)
        return Completion(
            text=self.redact(text.rpartition("</think>")[2]),
            ending="refused" if message.get("refusal") else ending,
            usage=Tokens(sent, received, written) if sent else None,
            thought=bool(thought),
            tokens=_tokens(choice.get("logprobs")),
        )


def _cut_off(failure: Failure) -> Completion:
    """The cut-off reply that a failure stands for. Any other failure is raised."""
    if _CUT_OFF not in str(failure).lower():
        raise failure
    return Completion("", "cut off", usage=None, thought=True)


def _tokens(logprobs: Any) -> tuple[Token, ...]:
    try:
        return tuple(
            Token(
                str(entry["token"]),
                [(str(top["token"]), float(top["logprob"])) for top in entry["top_logprobs"]],
            )
            for entry in logprobs["content"]
        )
    except (LookupError, TypeError, ValueError):
        return ()  # the answer stands without them


def _without_the_account(key: str) -> dict[str, Any]:
    """Headers that undo what the SDK takes from the environment on OpenAI's behalf."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    names = [name for name in names if name.lower() != "authorization"]
    omitted = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *names], openai.omit)
    return {**omitted, "Authorization": f"Bearer {key}"}
