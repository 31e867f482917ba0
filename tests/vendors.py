"""A loopback server that speaks OpenAI's and Anthropic's wire formats, batches included."""

import base64
import io
import json
import math
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from capcheck.core.types import Picture
from capcheck.models import batch, retry

KEY = "sk-test-0123456789abcdef"
USAGE = (100, 4)
VARIABLES = """OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID OPENAI_CUSTOM_HEADERS
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_PROFILE CAPCHECK_SERVER_KEY"""


@dataclass
class Say:
    """A completion. `tokens` are (text, {alternative: probability})."""

    text: str
    ending: str = "done"
    tokens: list | None = None
    usage: tuple | None = USAGE
    thought: bool = False
    cache_writes: int = 0


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


HANG, DROP, EXPIRE = "hang", "drop", "expire"
HTML = Raw(200, "<html><body>Please sign in</body></html>")


def error(status, message="Something went wrong", code=None, kind="api_error", **headers):
    """An error that both SDKs can read."""
    body = {"type": kind, "message": message, "code": code, "details": {"error_code": code}}
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Raw(status, {"type": "error", "error": body}, headers)


def picture(colour="red", size=(32, 32)):
    return Picture(f"{colour} {size}", lambda: Image.new("RGB", size, colour))


@dataclass
class Asked:
    body: dict
    headers: dict
    path: str = ""

    @property
    def parts(self):
        return self.body["messages"][0]["content"]

    @property
    def prompt(self):
        return self.parts[-1]["text"]

    @property
    def jpegs(self):
        encoded = [
            part["source"]["data"] if "source" in part else part["image_url"]["url"].split(",")[1]
            for part in self.parts[:-1]
        ]
        return [base64.b64decode(data) for data in encoded]

    @property
    def images(self):
        return [Image.open(io.BytesIO(jpeg)) for jpeg in self.jpegs]


class Vendor(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model = lambda asked: Say("Yes")
        self.intercept = lambda method, path, proceed: proceed()
        self.asked, self.batched, self.paths = [], [], []
        self.batches, self.files = {}, {}
        self.batch_status = lambda batch: "completed"
        self.released = threading.Event()

    def spec(self, kind):
        return f"openai:toy@{self.url}/v1" if kind == "compatible" else f"{kind}:toy"

    def script(self, *outcomes):
        """Give these outcomes in turn, and then the last for ever."""
        left = list(outcomes)
        self.model = lambda asked: left.pop(0) if len(left) > 1 else left[0]

    def handle_error(self, request, client_address):
        with suppress(ConnectionError):  # a client that timed out or was killed
            raise

    def route(self, method, path, headers, data):
        route = path.partition("?")[0].removeprefix("/v1")
        anthropic = route.startswith("/messages")
        if route in ("/messages", "/chat/completions"):
            self.asked.append(asked := Asked(json.loads(data), headers, path))
            return _wire(self.model(asked), asked, anthropic)
        if route == "/files":
            name = f"file-{len(self.files)}"
            self.files[name] = re.findall(rb'\{"custom_id".*', data)
            return Raw(200, {"id": name})
        if match := re.fullmatch("/files/(.*)/content|/messages/batches/(.*)/results", route):
            return Raw(200, "\n".join(map(json.dumps, self.files[match[1] or match[2]])))
        if route.endswith("/batches") and method == "POST":
            return Raw(200, self._describe(self._create(json.loads(data), anthropic)))
        if route.endswith("/batches"):
            listed = [self._describe(batch) for batch in reversed(self.batches.values())]
            return Raw(200, {"data": listed, "has_more": False})
        if batch := self.batches.get(route.rpartition("/")[2]):
            batch["status"] = self.batch_status(batch)
            return Raw(200, self._describe(batch))
        return error(404, "Not found")

    def _create(self, body, anthropic):
        name = f"batch-{len(self.batches)}"
        lines = body.get("requests") or list(map(json.loads, self.files[body["input_file_id"]]))
        good, bad = [], []
        for line in reversed(lines):  # no order is promised
            assert re.fullmatch(r"[\w-]{1,64}", line["custom_id"])
            self.batched.append(asked := Asked(line.get("params") or line["body"], {}))
            outcome = _wire(self.model(asked), asked, anthropic)
            result = {"custom_id": line["custom_id"], **_batch_line(outcome, anthropic)}
            (good if anthropic or getattr(outcome, "status", 0) == 200 else bad).append(result)
        self.files |= {name: good, f"{name}-errors": bad}
        self.batches[name] = {
            "id": name,
            "status": "in_progress",
            "size": len(lines),
            "anthropic": anthropic,
            "metadata": body.get("metadata"),
        }
        return self.batches[name]

    def _describe(self, batch):
        name, status = batch["id"], batch["status"]
        ended = status != "in_progress"
        if batch["anthropic"]:
            return {
                "id": name,
                "processing_status": "ended" if ended else status,
                "request_counts": {"succeeded" if ended else "processing": batch["size"]},
                "results_url": f"{self.url}/v1/messages/batches/{name}/results" if ended else None,
                "cancel_initiated_at": "2026-01-01T00:00:00Z" if status == "cancelled" else None,
            }
        described = {"id": name, "status": status, "metadata": batch["metadata"]}
        if status not in ("in_progress", "completed", "expired", "cancelled"):
            errors = {"data": [{"code": status, "message": f"It failed with {status}"}]}
            return described | {"status": "failed", "errors": errors}
        files = {"output_file_id": name, "error_file_id": f"{name}-errors"}
        return described | {key: file for key, file in files.items() if ended and self.files[file]}


def _batch_line(outcome, anthropic):
    if not anthropic:
        if outcome == EXPIRE:
            return {"response": None, "error": {"code": "batch_expired"}}
        return {"response": {"status_code": outcome.status, "body": outcome.body}, "error": None}
    if outcome == EXPIRE:
        return {"result": {"type": "expired"}}
    if outcome.status == 200:
        return {"result": {"type": "succeeded", "message": outcome.body}}
    return {"result": {"type": "errored", "error": outcome.body}}


def _wire(outcome, asked, anthropic):
    if not isinstance(outcome, Say):
        return outcome
    return Raw(200, _message(outcome) if anthropic else _completion(outcome, asked))


def _message(say):
    thinking = [{"type": "thinking", "thinking": "Yes or no?", "signature": "x"}] * say.thought
    endings = {"done": "end_turn", "cut off": "max_tokens", "refused": "refusal"}
    return {
        "type": "message",
        "content": [*thinking, {"type": "text", "text": say.text}],
        "stop_reason": endings.get(say.ending, "schema_enforcement_failed"),
        "usage": say.usage and {"input_tokens": say.usage[0], "output_tokens": say.usage[1]},
    }


def _completion(say, asked):
    message = {"role": "assistant", "content": say.text}
    message |= {"refusal": "I cannot help."} if say.ending == "refused" else {}
    message |= {"reasoning_content": "Yes or no?"} if say.thought else {}
    tokens = [
        {
            "token": text,
            "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in rivals.items()],
        }
        for text, rivals in say.tokens or ()
    ]
    endings = {"done": "stop", "refused": "stop", "cut off": "length"}
    choice = {
        "message": message,
        "finish_reason": endings.get(say.ending, "tool_calls"),
        "logprobs": {"content": tokens} if tokens and asked.body.get("logprobs") else None,
    }
    usage = say.usage and {"prompt_tokens": say.usage[0], "completion_tokens": say.usage[1]}
    if say.cache_writes:
        usage["prompt_tokens_details"] = {"cache_write_tokens": say.cache_writes}
    return {"choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.paths.append(self.path)
        outcome = server.intercept(
            self.command, self.path, lambda: server.route(self.command, self.path, headers, data)
        )
        if outcome == HANG:
            server.released.wait(30)
        if outcome in (HANG, DROP):
            return
        is_text = isinstance(outcome.body, str)
        content = (outcome.body if is_text else json.dumps(outcome.body)).encode()
        self.send_response(outcome.status)
        self.send_header("content-type", "text/html" if is_text else "application/json")
        self.send_header("content-length", str(len(content)))
        for name, value in outcome.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def listening():
    server = Vendor()
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield server
    finally:
        server.released.set()
        server.shutdown()
        server.server_close()


@contextmanager
def serving(monkeypatch):
    """A server that both SDKs are pointed at, with waits cut to nearly nothing."""
    for name in VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", "no such folder")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.0001)
    monkeypatch.setattr(batch, "FIRST_POLL_SECONDS", 0.001)
    with listening() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server
