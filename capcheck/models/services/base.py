"""What the hosted back end needs from a vendor's API."""

import base64
import json
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import httpx2

from capcheck.core.errors import CapcheckError
from capcheck.models.chat import Request
from capcheck.models.endpoint import Endpoint
from capcheck.models.replies import Completion
from capcheck.models.retry import Failure, FailureKind, retry_after

CONNECT_SECONDS = 10
# Thinking counts against the cap on output, so the cap is raised by the first of these that fits
# the model's window.
THINKING_TOKENS = (4096, 2048, 1024)
MESSAGE_LENGTH = 300
SHORTEST_SECRET = 3  # blanking out shorter strings would only garble an error message
SHORTEST_KEY = 12  # in an answer, a shorter match is more likely an ordinary word
# Codes that no retry can cure, though most come with the status of a rate limit.
_BILLING = re.compile("insufficient_quota|credit_balance|billing|spend_limit|usage_limit|on_hold")
# Causes that only the message tells: their status is that of a bad request, or of a passing fault.
_NO_CREDIT = re.compile("credit balance|usage limit", re.IGNORECASE)
_NO_IMAGES = re.compile(
    "mmproj|required for image input|not a multimodal model|not support (image input|vision)",
    re.IGNORECASE,
)
_NO_WINDOW = re.compile(
    "context.(length|window|size|limit)|max_model_len|tokens.{0,30}too large", re.IGNORECASE
)
_SHAPE_ERRORS = (ValueError, LookupError, TypeError, AttributeError)

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class BatchState:
    id: str
    ended: bool
    size: int | None = None
    label: str | None = None
    cancelled: bool = False
    failure: Failure | None = None
    """Why the whole batch was turned down."""


class Service(ABC):
    """One model behind one API. Its calls raise `Failure`, and never retry."""

    sdk: ModuleType
    key_variable: str
    extras: Sequence[str] = ()
    """Options that a server may refuse without naming them."""

    def __init__(self, endpoint: Endpoint, timeout: float, options: dict[str, list[Any]]) -> None:
        """`options` gives, for each parameter that some models refuse, the values to try."""
        self.endpoint = endpoint
        self.timeout = httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
        self._options = {**options, "headroom": [0, *THINKING_TOKENS]}
        self._lock = threading.Lock()
        self._secrets = [*(endpoint.login or ()), *endpoint.query.values()]
        if endpoint.login:
            self._secrets.append(base64.b64encode(":".join(endpoint.login).encode()).decode())

    @abstractmethod
    def body(self, request: Request, jpegs: Sequence[str], options: Json) -> Json:
        """The request on the wire. `jpegs` are in base64."""

    @abstractmethod
    def send(self, body: Json) -> Completion: ...

    @abstractmethod
    def create_batch(self, bodies: Mapping[str, Json], label: str) -> str: ...

    @abstractmethod
    def batches(self) -> Iterator[BatchState]:
        """The account's batches, the newest first."""

    @abstractmethod
    def batch(self, batch_id: str) -> BatchState: ...

    @abstractmethod
    def batch_results(self, batch_id: str) -> dict[str, Completion | Failure]: ...

    def options(self) -> Json:
        with self._lock:
            return {name: values[0] for name, values in self._options.items()}

    def blamed(self, failure: Failure, sent: Json) -> list[str]:
        """The options that a rejection points to, the likeliest first."""
        said = str(failure).lower()
        if _NO_WINDOW.search(said):
            return ["headroom"] if sent["headroom"] else []
        return [name for text in (failure.parameter, said) for name in sent if name in text]

    def give_way(self, names: Iterable[str], sent: Json) -> bool:
        """Move on to the next value of the first of these options that has one, if any does."""
        with self._lock:
            for name in names:
                values = self._options[name]
                if values[0] != sent[name]:  # another thread got there first
                    return True
                if len(values) > 1:
                    del values[0]
                    return True
        return False

    def read_key(self, variable: str) -> str | None:
        key = os.environ.get(variable, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise CapcheckError(f"{variable} holds spaces or odd characters. Set it to the key.")
        self._secrets.append(key)
        return key or None

    def http_client(self) -> Any:
        # Neither a proxy nor a redirect may take images further than the run says they went.
        stays_here = self.endpoint.on_loopback
        return self.sdk.DefaultHttpxClient(
            trust_env=not stays_here,
            follow_redirects=not (stays_here or self.endpoint.compatible),
            auth=self.endpoint.login,
        )

    def redact(self, text: str, shortest: int = SHORTEST_KEY) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= shortest:
                text = text.replace(secret, "[hidden]")
        return text.encode(errors="replace").decode()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the SDK's errors into `Failure`, unchained because they can hold credentials."""
        try:
            yield
        except self.sdk.APIStatusError as error:
            failure = self.failure(error.status_code, error.body)
            failure.wait = retry_after(error.response.headers)
            raise failure from None
        except (self.sdk.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise Failure("unreachable", self._brief(f"cannot connect: {cause}")) from None
            late = isinstance(cause, httpx2.TimeoutException)
            raise Failure("lost", "timed out" if late else "the connection broke") from None
        except (self.sdk.APIError, *_SHAPE_ERRORS):
            # The SDKs do not validate replies, so a proxy's HTML page arrives as a success.
            raise Failure("lost", "the reply is not in the API's format") from None

    def failure(self, status: int, body: object) -> Failure:
        """Read an error in either vendor's format, or in none."""
        if isinstance(body, list) and body:  # as Gemini sends it
            body = body[0]
        error = body.get("error", body) if isinstance(body, dict) else {}
        if not isinstance(error, dict):
            error = {"message": error}
        details = error.get("details")
        codes = [error.get("type"), error.get("code")]
        codes.append(details.get("error_code") if isinstance(details, dict) else None)
        code = " ".join(str(code) for code in codes if code)
        said = self._brief(str(error.get("message") or error.get("detail") or ""))
        message = f"HTTP {status}: {said}" if said else f"HTTP {status}"
        return Failure(_kind(status, code, said), message, status, str(error.get("param") or ""))

    def _brief(self, text: str) -> str:
        text = self.redact(text, SHORTEST_SECRET)
        text = re.sub(r"\bsk-[\w*.-]+", "[hidden]", text)  # vendors quote the ends of a bad key
        return " ".join(text.split())[:MESSAGE_LENGTH].rstrip(".")


def _kind(status: int, code: str, said: str) -> FailureKind:
    if status == 402 or _BILLING.search(code) or (status == 400 and _NO_CREDIT.search(said)):
        return "billing"
    if _NO_IMAGES.search(said):
        return "blind"
    if status == 403 and "logprobs" in said.lower():  # the key is good for all else
        return "rejected"
    if status in (401, 403):
        return "key"
    if status in (404, 405, 501) or 300 <= status < 400:
        return "missing"
    return "busy" if status in (408, 409, 429) or status >= 500 else "rejected"


def json_lines(content: bytes) -> list[Json]:
    return [json.loads(line) for line in content.splitlines() if line.strip()]
