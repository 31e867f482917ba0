"""Requests through a vendor's batch API, without paying twice for any of them.

Before a batch is created, the cache gets a ticket for it, and each of its requests points to the
ticket. A later run follows those pointers and collects the batch instead of sending it again.
"""

import json
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice, takewhile
from typing import TypeVar

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.core.progress import say
from capcheck.core.text import digest
from capcheck.models.budget import Tokens
from capcheck.models.cache import Cache
from capcheck.models.caller import Caller, encode, unanswered
from capcheck.models.chat import Reply, Request
from capcheck.models.replies import Completion, read_reply
from capcheck.models.retry import Failure
from capcheck.models.services.base import BatchState, Json

MOST_BYTES = 50_000_000  # the vendors take 200 MB, but it is held in memory several times over
MOST_REQUESTS = 10_000
ATTEMPTS = 5  # batches that one request may go into
FIRST_POLL_SECONDS = 1.0
LONGEST_POLL_SECONDS = 60.0
SEARCH_DEPTH = 1000  # how many of the account's batches to look through for one that was lost

T = TypeVar("T")
Replies = Iterator[tuple[str, Reply]]


@dataclass
class Ticket:
    label: str
    size: int
    after: str | None
    """The account's newest batch at the time. If ours exists, it is listed ahead of that one."""
    batch_id: str | None = None


@dataclass(frozen=True, slots=True)
class Hold:
    """What this run reserved for a request that it submitted."""

    cost: float
    bound: Tokens
    options: Json


@dataclass
class Work:
    waiting: dict[str, Request]
    holds: dict[str, Hold] = field(default_factory=dict)
    attempts: Counter[str] = field(default_factory=Counter)


class Batcher:
    def __init__(self, caller: Caller, cache: Cache) -> None:
        self._caller = caller
        self._service = caller.service
        self._cache = cache
        self._room = MOST_REQUESTS  # in the vendor's queue at one time

    def available(self) -> bool:
        try:
            self._caller.retrier.call(self._newest)
        except Failure as failure:
            if failure.kind not in ("missing", "rejected"):
                raise self._caller.explain(failure) from None
            return False
        return True

    def run(self, requests: Mapping[str, Request]) -> Replies:
        """Answer requests that are named by their cache keys."""
        work = Work(dict(requests))
        try:
            while work.waiting:
                if tickets := self._tickets(work):
                    for ticket, keys in tickets:
                        yield from self._collect(ticket, keys, work)
                elif len(work.waiting) == 1 or not self._caller.successes:
                    # A lone request is not worth the wait. The first finds, within seconds, a bad
                    # key or a parameter that would have failed the whole batch.
                    key = next(iter(work.waiting))
                    yield key, self._caller.ask(work.waiting.pop(key))
                else:
                    yield from self._submit(work)
        finally:
            for hold in work.holds.values():  # these may yet be billed
                self._caller.budget.settle(hold.cost, hold.cost)

    def _submit(self, work: Work) -> Replies:
        """Send as many requests as the budget and the queue allow."""
        bodies: dict[str, Json] = {}
        size = 0
        for key, request in list(islice(work.waiting.items(), self._room)):
            try:
                encoded = encode(request)
            except BadImage as error:
                del work.waiting[key]
                yield key, Reply(error=str(error))
                continue
            outgoing = self._caller.outgoing(encoded)
            cost = self._caller.most_cost(outgoing.bound, batch=True)
            if not self._caller.budget.try_reserve(cost):
                if not work.holds:
                    raise self._caller.budget.reached()
                break
            work.holds[key] = Hold(cost, outgoing.bound, outgoing.options)
            bodies[key] = outgoing.body
            size += len(json.dumps(outgoing.body))
            if size >= MOST_BYTES:
                self._create(bodies)
                bodies, size = {}, 0
        if bodies:
            self._create(bodies)

    def _create(self, bodies: Mapping[str, Json]) -> None:
        ticket = Ticket(secrets.token_hex(16), len(bodies), self._call(self._newest))
        self._save(ticket)
        self._point(list(bodies), ticket.label)
        tried = False

        def create() -> str | None:
            nonlocal tried
            # A call that failed may have made the batch all the same.
            if tried and self._search(ticket):
                return None
            tried = True
            return self._service.create_batch(bodies, ticket.label)

        ticket.batch_id = self._call(create)
        self._save(ticket)

    def _collect(self, ticket: Ticket, keys: list[str], work: Work) -> Replies:
        batch_ids = (
            [ticket.batch_id] if ticket.batch_id else self._call(partial(self._search, ticket))
        )
        results: dict[str, Completion | Failure] = {}
        stop: CapcheckError | None = None
        for batch_id in batch_ids:
            state, found = self._wait_for(batch_id)
            results |= found
            if state and ticket.batch_id:
                stop = self._reason_to_stop(state, ticket)
                if state.failure:
                    work.attempts.subtract(keys)  # none of them was tried
        for key in keys:
            result = results.get(key, Failure("busy", "the batch has no result for this request"))
            if isinstance(result, Failure) and result.fatal:
                stop = self._caller.explain(result)
            reply = self._settle(key, result, work)
            if reply is not None:
                del work.waiting[key]
                yield key, reply
        self._point(keys, "")  # only now are the replies in the cache
        if stop and any(key in work.waiting for key in keys):
            raise stop

    def _settle(self, key: str, result: Completion | Failure, work: Work) -> Reply | None:
        """Account for a result. None means that the request is to be sent again."""
        hold = work.holds.pop(key, None)  # none if an earlier run's budget paid for it
        cost = 0.0
        if isinstance(result, Completion):
            cost = self._caller.record(result, hold.bound if hold else None, batch=True)
        if hold:
            self._caller.budget.settle(hold.cost, cost)
        options = hold.options if hold else self._service.options()
        if self._caller.adapts_to(work.waiting[key], result, options):
            return None
        if isinstance(result, Completion):
            return read_reply(work.waiting[key], result)
        work.attempts[key] += 1
        if result.fatal or (result.transient and work.attempts[key] < ATTEMPTS):
            return None
        return unanswered(result)

    def _reason_to_stop(self, state: BatchState, ticket: Ticket) -> CapcheckError | None:
        if state.cancelled:
            return CapcheckError(
                f"Batch {state.id} was cancelled. Its answers are cached. "
                "Run the command again to send the rest."
            )
        if state.failure and state.failure.transient and ticket.size > 1:
            self._room = min(self._room, ticket.size // 2)  # too much for the account's queue
        elif state.failure:
            return CapcheckError(
                f"Batch {state.id} was turned down: {state.failure}. "
                "Fix that and run the command again, or leave out --batch."
            )
        return None

    def _wait_for(self, batch_id: str) -> tuple[BatchState | None, dict[str, Completion | Failure]]:
        say(f"Waiting for batch {batch_id}. If you stop, the same command will pick it up again.")
        retry = self._caller.retrier.call
        seconds = FIRST_POLL_SECONDS
        try:
            while not (state := retry(partial(self._service.batch, batch_id))).ended:
                time.sleep(seconds)
                seconds = min(2 * seconds, LONGEST_POLL_SECONDS)
            return state, retry(partial(self._service.batch_results, batch_id))
        except Failure as failure:
            if failure.status != 404:
                raise self._caller.explain(failure) from None
            say(f"Batch {batch_id} is gone from this account. Its requests are sent again.")
            return None, {}

    def _search(self, ticket: Ticket) -> list[str]:
        """The batches that may be the ticket's. Another's results match none of our keys."""
        listed = islice(self._service.batches(), SEARCH_DEPTH)
        newer = takewhile(lambda state: state.id != ticket.after, listed)
        return [s.id for s in newer if s.label == ticket.label or s.size == ticket.size]

    def _newest(self) -> str | None:
        return next((state.id for state in self._service.batches()), None)

    def _call(self, action: Callable[[], T]) -> T:
        try:
            return self._caller.retrier.call(action)
        except Failure as failure:
            raise self._caller.explain(failure) from None

    def _tickets(self, work: Work) -> list[tuple[Ticket, list[str]]]:
        pointers = {_pointer(key): key for key in work.waiting}
        keys: dict[str, list[str]] = {}
        for pointer, label in self._cache.get_many(pointers).items():
            keys.setdefault(label.decode(), []).append(pointers[pointer])
        stored = self._cache.get_many(keys)
        return [(Ticket(**json.loads(value)), keys[label]) for label, value in stored.items()]

    def _save(self, ticket: Ticket) -> None:
        self._cache.put("batch", ticket.label, json.dumps(asdict(ticket)).encode())

    def _point(self, keys: list[str], label: str) -> None:
        self._cache.put_many("batch", {_pointer(key): label.encode() for key in keys})


def _pointer(key: str) -> str:
    return digest("in batch", key)
