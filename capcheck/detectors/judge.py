"""A chat model as a judge: one yes-or-no question for each claim.

The question is built from the claim's concept alone. The judge never reads the caption, so the
caption can neither lead it nor give it orders.
"""

from collections.abc import Sequence

from capcheck.claims.kinds import KINDS, kind_of
from capcheck.detectors.protocols import Answer, Question
from capcheck.models.chat import ChatModel, Reply, Request

CHOICES = ("Yes", "No")
EVEN_ODDS = 0.5


class ChatJudge:
    kinds = KINDS

    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.info = model.info
        self.batch_size = model.batch_size

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        requests = [Request(_prompt(asked), (asked.picture,), CHOICES) for asked in questions]
        return [read_answer(reply) for reply in self.model.complete(requests)]


def _prompt(question: Question) -> str:
    return f"{kind_of(question.kind).question(question.concept)} Answer yes or no."


def read_answer(reply: Reply) -> Answer:
    if reply.error is not None:
        return Answer(None, reply.error)
    if reply.probabilities is not None:
        return Answer(reply.probabilities[0])
    return Answer(float(reply.text == CHOICES[0]))
