"""A chat model as a judge: one yes-or-no question for each claim.

The question is built from the claim's concept alone. The judge never reads the caption, so the
caption can neither lead it nor give it orders.
"""

from collections.abc import Sequence
from importlib.resources import files

from capcheck.core.wording import is_plural, with_article
from capcheck.detectors.protocols import Answer, Question
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.runtime import Runtime
from capcheck.models.specs import DEFAULT_JUDGE

CHOICES = ("Yes", "No")
EVEN_ODDS = 0.5
# The default judge hesitates over small things that are there, and is sure of most that are not.
# So its no is firm only below the first probability. From the second up, a close-up often makes it
# see what it denied. In int8 its odds of a yes are about half those in float, hence two pairs.
# Other judges are taken at their word.
FLOAT_BARS, INT8_BARS = (0.35, 0.02), (0.2, 0.01)
# Asked for one of a pair, a judge that sees both often says no.
_PAIRED = frozenset(
    "boot chopstick earring glove mitten sandal shoe skate ski slipper sneaker sock".split()  # noqa: SIM905
)
_PRESENCE = files(__package__).joinpath("prompts/presence.txt").read_text().strip()


class ChatJudge:
    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.info = model.info
        self.batch_size = model.batch_size
        self.firm_below = EVEN_ODDS
        self.close_up_from: float | None = None
        if model.info.spec == DEFAULT_JUDGE:
            int8 = Runtime(model.info.runtime or "").int8
            self.firm_below, self.close_up_from = INT8_BARS if int8 else FLOAT_BARS

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        requests = [Request(_prompt(asked), (asked.picture,), CHOICES) for asked in questions]
        return [read_answer(reply) for reply in self.model.complete(requests)]


def _prompt(question: Question) -> str:
    thing = question.concept
    if thing.rpartition(" ")[2] in _PAIRED:
        thing += "s"
    opening = "Are there" if is_plural(thing) else "Is there"
    return _PRESENCE.format(opening=opening, thing=with_article(thing))


def read_answer(reply: Reply) -> Answer:
    if reply.error is not None:
        return Answer(None, reply.error)
    if reply.probabilities is not None:
        return Answer(reply.probabilities[0])
    return Answer(float(reply.text == CHOICES[0]))
