"""A chat model as a judge: one yes-or-no question for each claim.

The question is built from the claim's concept alone. The judge never reads the caption, so the
caption can neither lead it nor give it orders.
"""

from collections.abc import Sequence
from importlib.resources import files

from capcheck.core.wording import is_plural, with_article
from capcheck.detectors.protocols import Answer, Question
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.specs import DEFAULT_JUDGE

CHOICES = ("Yes", "No")
# The probability below which a judge's no is firm. The default judge hesitates over small things
# that are there, and is sure of most that are not. Other judges are taken at their word.
EVEN_ODDS = 0.5
FIRM_BELOW = {DEFAULT_JUDGE: 0.2}
# From this probability up, a close-up often makes a judge see a small thing that it first denied.
CLOSE_UP_FROM = {DEFAULT_JUDGE: 0.01}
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
        self.firm_below = FIRM_BELOW.get(model.info.spec, EVEN_ODDS)
        self.close_up_from = CLOSE_UP_FROM.get(model.info.spec)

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
