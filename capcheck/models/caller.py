"""One hosted request from start to end: encode, reserve, send, retry, account."""

import base64
import io
import math
import threading
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.budget import Tokens
from capcheck.models.chat import UNANSWERED, Reply, Request
from capcheck.models.hosted import Hosted
from capcheck.models.replies import Completion, opens_with_choice, read_reply
from capcheck.models.retry import ATTEMPTS, Failure, Retrier, Stopped
from capcheck.models.services.base import Json, Service
from capcheck.models.tokens import Size, most_tokens, sent_size

JPEG_QUALITY = 90
CHOICE_TOKENS = 16  # room for the word, a full stop and the end of the turn
# For the vendors' models, which like to explain. A self-hosted one gets the prompt as written:
# a small model can be swayed by any added line, as far as answering "No" to everything.
BE_BRIEF = "Reply with the answer alone."
CONTROL_ATTEMPTS = 5
_CONTROL_PICTURE = Picture("control", lambda: Image.new("RGB", (64, 64), "grey"))


@dataclass(frozen=True, slots=True)
class Encoded:
    request: Request
    jpegs: list[str]
    sizes: list[Size]


@dataclass(frozen=True, slots=True)
class Outgoing:
    body: Json
    options: Json
    bound: Tokens


class Caller:
    """Thread-safe."""

    def __init__(self, service: Service, hosted: Hosted, info: ModelInfo) -> None:
        self.service = service
        self.budget = hosted.budget
        self.retrier = Retrier()
        self.successes = 0
        self._price = hosted.price(service.endpoint.model)
        self._info = info
        self._excess = 1.0  # how far this model's own count of input has gone beyond the bound
        self._lock = threading.Lock()

    def ask(self, request: Request) -> Reply:
        """A fault of this request is returned. A fault of the service is raised."""
        try:
            encoded = encode(request)
        except BadImage as error:
            return Reply(error=str(error))
        while True:
            options = self.service.options()
            try:
                return read_reply(request, self._exchange(encoded, ATTEMPTS))
            except Failure as failure:
                if failure.fatal:
                    raise self.explain(failure) from None
                self._check_service(request, failure)
                if self.service.options() == options:
                    return unanswered(failure)

    def outgoing(self, encoded: Encoded) -> Outgoing:
        options = self.service.options()
        request = encoded.request
        if request.choices and not self.service.endpoint.compatible:
            request = replace(request, prompt=f"{request.prompt}\n{BE_BRIEF}")
        request = replace(request, max_tokens=request.max_tokens + options["headroom"])
        bound = most_tokens(request, encoded.sizes, self.service.endpoint.vendor)
        return Outgoing(self.service.body(request, encoded.jpegs, options), options, bound)

    def most_cost(self, bound: Tokens, batch: bool = False) -> float:
        most = math.ceil(bound.input * self._excess)
        written = most if self.service.endpoint.vendor == "openai" else 0
        return self._cost(Tokens(most, bound.output, written), batch)

    def record(self, completion: Completion, bound: Tokens | None, batch: bool = False) -> float:
        """Add a reply to the model's usage, and return what to charge the budget."""
        usage = completion.usage
        with self._lock:
            self.successes += 1
            if usage is None:
                return self.most_cost(bound, batch) if bound else 0.0
            self._info.input_tokens += usage.input
            self._info.output_tokens += usage.output
            if self._price:
                self._info.cost = (self._info.cost or 0.0) + self._cost(usage, batch)
            if bound:
                self._excess = max(self._excess, usage.input / bound.input)
            return self._cost(usage, batch)

    def adapts_to(self, request: Request, result: Completion | Failure, options: Json) -> bool:
        """Whether the result led to new options, with which the request should be sent again."""
        if isinstance(result, Failure):
            blamed = self.service.blamed(result, options) if result.kind == "rejected" else []
            return self.service.give_way(blamed, options)
        starved = result.ending == "cut off" and self._was_thinking(request, result)
        return starved and not options["headroom"] and self.service.give_way(["headroom"], options)

    def explain(self, failure: Failure) -> CapcheckError:
        endpoint = self.service.endpoint
        fix = {
            "key": f"Set {self.service.key_variable} to a key that may use this model",
            "billing": "The account is out of credit or over its limit. Top it up or raise that",
            "missing": f"Check the model's name, and that {endpoint.url} is the API's address",
            "blind": "Use a model that takes images (llama.cpp needs its --mmproj file for that)",
            "rejected": "Check that the model takes images",
            "unreachable": f"Check that the server at {endpoint.url} is running and reachable",
            "lost": f"Check the server at {endpoint.url}, or raise --timeout",
            "busy": "Wait for the service to recover, or lower --concurrency",
        }[failure.kind]
        return CapcheckError(
            f"{endpoint.spec} failed: {failure}. {fix}, then run the command again. "
            "Answers so far are cached."
        )

    def _was_thinking(self, request: Request, completion: Completion) -> bool:
        if completion.thought or not completion.text.strip():
            return True
        # Where the chat template opens the thought, a server may pass it on with no mark at all.
        unmarked = self.service.endpoint.compatible and bool(request.choices)
        return unmarked and not opens_with_choice(completion.text, request.choices)

    def _cost(self, tokens: Tokens, batch: bool) -> float:
        return self._price.of(tokens, batch) if self._price else 0.0

    def _exchange(self, encoded: Encoded, attempts: int) -> Completion:
        while True:
            outgoing = self.outgoing(encoded)
            try:
                completion = self.retrier.call(partial(self._send, outgoing), attempts)
            except Failure as failure:
                if not self.adapts_to(encoded.request, failure, outgoing.options):
                    raise
            else:
                if not self.adapts_to(encoded.request, completion, outgoing.options):
                    return completion

    def _send(self, outgoing: Outgoing) -> Completion:
        reserved = self.most_cost(outgoing.bound)
        self.budget.reserve(reserved)
        cost = 0.0
        try:
            if self.retrier.stop.is_set():
                raise Stopped
            completion = self.service.send(outgoing.body)
            cost = self.record(completion, outgoing.bound)
            return completion
        except Failure as failure:
            cost = reserved if failure.kind == "lost" else 0.0
            raise
        finally:
            self.budget.settle(reserved, cost)

    def _check_service(self, request: Request, failure: Failure) -> None:
        """If a trivial request of the same form fails too, the row was not at fault."""
        if failure.kind == "unreachable":
            raise self.explain(failure) from None
        pictures = (_CONTROL_PICTURE,) if request.pictures else ()
        control = replace(request, prompt="Say OK.", pictures=pictures, max_tokens=CHOICE_TOKENS)
        while True:
            options = self.service.options()
            try:
                self._exchange(encode(control), CONTROL_ATTEMPTS)
                return
            except Failure as again:
                suspects = self.service.extras if again.kind == "rejected" else ()
                if not self.service.give_way(suspects, options):
                    raise self.explain(again) from None


def unanswered(failure: Failure) -> Reply:
    cause = UNANSWERED if failure.transient else "the service rejected the request"
    return Reply(error=f"{cause}: {failure}")


def encode(request: Request) -> Encoded:
    """Images go as fresh JPEGs, so none of their metadata leaves the machine."""
    jpegs, sizes = [], []
    for picture in request.pictures:
        image = picture.load()
        size = sent_size(image.size)
        file = io.BytesIO()
        image.resize(size, reducing_gap=3).save(file, "JPEG", quality=JPEG_QUALITY, comment=b"")
        jpegs.append(base64.b64encode(file.getvalue()).decode())
        sizes.append(size)
    prompt = request.prompt.encode(errors="replace").decode()
    max_tokens = CHOICE_TOKENS if request.choices else request.max_tokens
    return Encoded(replace(request, prompt=prompt, max_tokens=max_tokens), jpegs, sizes)
