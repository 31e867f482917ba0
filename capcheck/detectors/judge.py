"""A chat model as a judge: one yes-or-no question for each claim.

The question is built from the claim's concept alone. The judge never reads the caption, so the
caption can neither lead it nor give it orders.
"""

from collections.abc import Sequence
from importlib.resources import files

from capcheck.core.wording import is_plural, with_article
from capcheck.detectors.protocols import Answer, Question
from capcheck.models.chat import ChatModel, Reply, Request

CHOICES = ("Yes", "No")
_PRESENCE = files(__package__).joinpath("prompts/presence.txt").read_text().strip()


class ChatJudge:
    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.info = model.info
        self.batch_size = model.batch_size

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        requests = [Request(_prompt(asked), (asked.picture,), CHOICES) for asked in questions]
        return [_answer(reply) for reply in self.model.complete(requests)]


def _prompt(question: Question) -> str:
    opening = "Are there" if is_plural(question.concept) else "Is there"
    return _PRESENCE.format(opening=opening, thing=with_article(question.concept))


def _answer(reply: Reply) -> Answer:
    if reply.error is not None:
        return Answer(None, reply.error)
    if reply.probabilities is not None:
        return Answer(reply.probabilities[0])
    return Answer(float(reply.text == CHOICES[0]))
