"""A chat model as a judge: one short question for each claim.

The question is built from the claim's concept alone. The judge never reads the caption, so the
caption can neither lead it nor give it orders.
"""

from collections.abc import Sequence

from capcheck.claims.kinds import KINDS, kind_of
from capcheck.claims.kinds.counts import Count, bounds
from capcheck.claims.lexicon import plural
from capcheck.detectors.protocols import Answer, Question
from capcheck.models.chat import ChatModel, Reply, Request

CHOICES = ("Yes", "No")
EVEN_ODDS = 0.5
DIGITS = tuple("0123456789")
TOO_MANY = "too many for this judge to count"


class ChatJudge:
    kinds = KINDS

    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.info = model.info
        self.batch_size = model.batch_size

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        requests = [self._request(asked) for asked in questions]
        replies = self.model.complete(requests)
        return [
            _read_count(reply, asked.value or "") if ask.choices == DIGITS else read_answer(reply)
            for asked, ask, reply in zip(questions, requests, replies, strict=True)
        ]

    def _request(self, asked: Question) -> Request:
        """A small model says yes to almost any number, so it is asked for its own."""
        kind = kind_of(asked.kind)
        if isinstance(kind, Count) and asked.subject and self.model.writes_json is False:
            prompt = f"How many {plural(asked.subject)} are in the image? Answer with a number."
            return Request(prompt, (asked.picture,), DIGITS)
        return Request(
            f"{kind.question(asked.concept)} Answer yes or no.", (asked.picture,), CHOICES
        )


def _read_count(reply: Reply, value: str) -> Answer:
    """Whether there is any at all is another claim, so the odds of a 0 are left out."""
    low, high = bounds(value)
    if reply.error is not None or low >= len(DIGITS):
        return Answer(None, reply.error or TOO_MANY)
    odds = reply.probabilities or [float(reply.text == digit) for digit in DIGITS]
    if not (some := sum(odds[1:])):
        return Answer(None, "it sees none")
    return Answer(min(sum(odds[low : int(min(high + 1, len(odds)))]) / some, 1))


def read_answer(reply: Reply) -> Answer:
    if reply.error is not None:
        return Answer(None, reply.error)
    if reply.probabilities is not None:
        return Answer(reply.probabilities[0])
    return Answer(float(reply.text == CHOICES[0]))
