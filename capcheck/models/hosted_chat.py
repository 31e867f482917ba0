"""A model behind OpenAI's or Anthropic's API, as a chat model."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.core.types import ModelInfo
from capcheck.models.batch import Batcher
from capcheck.models.cache import Cache
from capcheck.models.caller import Caller
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.endpoint import Endpoint
from capcheck.models.hosted import Hosted
from capcheck.models.retry import Stopped
from capcheck.models.services.base import Service
from capcheck.models.tokens import LONGEST_SIDE

ROUNDS_PER_CALL = 16  # threads idle at the end of each call, so a call should be several rounds
REQUESTS_PER_BATCH_CALL = 2000  # each call may wait for hours, but holds its images in memory


class HostedChat(ChatModel):
    def __init__(self, endpoint: Endpoint, cache: Cache, hosted: Hosted) -> None:
        info = ModelInfo(
            endpoint.spec,
            sends_to=endpoint.sends_to,
            cost=0.0 if hosted.price(endpoint.model) else None,
        )
        super().__init__(info, cache)
        self._endpoint = endpoint
        self._hosted = hosted
        self.writes_json = None if endpoint.compatible else True
        self.batch_size = (
            REQUESTS_PER_BATCH_CALL if hosted.batch else ROUNDS_PER_CALL * hosted.concurrency
        )

    def prepare(self) -> None:
        """Checks the key and the price. It sends nothing, so a cached audit needs no server."""
        self._caller  # noqa: B018

    def key(self, request: Request) -> str:
        # A base URL from the environment is not in the SPEC.
        return digest(super().key(request), self._endpoint.url, LONGEST_SIDE)

    @cached_property
    def _caller(self) -> Caller:
        model = self._endpoint.model
        if self._hosted.max_cost is not None and self._hosted.price(model) is None:
            raise CapcheckError(
                f"--max-cost needs the price of {model}. Add --price {model}=IN,OUT with the "
                "prices of a million input and output tokens, or 0,0 if it is free."
            )
        return Caller(_connect(self._endpoint, self._hosted.timeout), self._hosted, self.info)

    @cached_property
    def _batcher(self) -> Batcher | None:
        if not self._hosted.batch:
            return None
        batcher = Batcher(self._caller, self.cache)
        if self._endpoint.compatible and not batcher.available():
            say(f"{self.info.spec} has no batch API, so its requests are sent one by one.")
            return None
        return batcher

    def _run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        self._caller.retrier.stop.clear()
        if self._batcher is None:
            yield from self._side_by_side(requests)
            return
        indices = {self.key(request): index for index, request in enumerate(requests)}
        for key, reply in self._batcher.run({key: requests[at] for key, at in indices.items()}):
            yield indices[key], reply

    def _side_by_side(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """A request starts only once an earlier reply is handed over, so a kill loses few.

        After an error or Ctrl-C, the replies that are already being paid for are still collected.
        """
        caller = self._caller
        waiting = deque(enumerate(requests))
        flying: dict[Future[Reply], int] = {}
        reason: BaseException | None = None
        pool = ThreadPoolExecutor(self._hosted.concurrency)
        try:
            while flying or (waiting and reason is None):
                # One goes ahead alone, to try the key and find the parameters that the model takes.
                width = self._hosted.concurrency if caller.successes else 1
                if self.first_replies.hopeless:
                    waiting.clear()
                while waiting and reason is None and len(flying) < width:
                    index, request = waiting.popleft()
                    flying[pool.submit(caller.ask, request)] = index
                try:
                    landed = wait(flying, return_when=FIRST_COMPLETED).done
                except KeyboardInterrupt as interrupt:
                    if isinstance(reason, KeyboardInterrupt):
                        raise
                    say("Waiting for the replies that are on their way.")
                    reason, landed = interrupt, set()
                for future in landed:
                    index = flying.pop(future)
                    if (error := future.exception()) is None:
                        yield index, future.result()
                    elif not isinstance(error, Stopped):
                        reason = reason or error
                if reason is not None:
                    caller.retrier.stop.set()
        finally:
            if flying:
                caller.retrier.stop.set()
            pool.shutdown(wait=False)
        if reason is not None:
            raise reason


def _connect(endpoint: Endpoint, timeout: float) -> Service:
    if endpoint.vendor == "anthropic":
        from capcheck.models.services.anthropic_api import AnthropicService

        return AnthropicService(endpoint, timeout)
    from capcheck.models.services.openai_api import OpenAIService

    return OpenAIService(endpoint, timeout)
