"""LLaVA and ShareGPT4V: `{id, image, conversations[{from, value}]}`.

Only the answer to a request for a description of the whole image is a caption. Any other row is
unscored, since "Yes" or a story about the picture would be flagged without being false.
"""

import re
from typing import Any

from capcheck.datasets.columns import Columns
from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.base import Format, Record
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.names import Root
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Unusable

_PICTURE = r"(?:image|picture|photo|photograph|scene|snapshot|illustration|artwork|x-ray)"
_DESCRIBE = re.compile(
    r"\b(?:descri|caption|summar|explain|explanation|elaborate|analy[sz]|account|narrative|portray"
    r"|detail|interpretation|overview|rundown|walk me through|break down|tell me about)"
)
_SOMETHING_ELSE = re.compile(
    r"^(?:what|which|who|where|when|is|are|does|do|did)\b|\[\d"
    r"|\b(?:why|how|story|poem|joke|funny|humou?r\w*|imagine|region|option|answer)\b"
)
_OPEN_QUESTION = re.compile(
    r"(?:what(?: is|'s| are| do you| can you| does)|how would you)"
    r"(?: (?:see|describe|think|is|going on|happening|shown|depicted|the key elements|this|in|on))*"
    rf"(?: (?:the|this) (?:given )?{_PICTURE})?(?: about| show| depict)?"
)
# "Describe it briefly" needs no word for the picture to be about all of it.
SHORT_REQUEST_WORDS = 4
_NOT_A_CAPTION = Unusable("not a caption: the row answers a question")


def is_llava(record: Record) -> bool:
    turns = record.get("conversations")
    return isinstance(turns, list) and any(isinstance(t, dict) and "value" in t for t in turns)


def asks_for_caption(prompt: str) -> bool:
    prompt = " ".join(re.sub(r"</?(?:image|img)>", " ", prompt[:1000].lower()).split())
    if not prompt or _OPEN_QUESTION.fullmatch(prompt.rstrip("?.' ")):
        return True
    is_whole = re.search(_PICTURE, prompt) or len(prompt.split()) <= SHORT_REQUEST_WORDS
    return bool(is_whole and _DESCRIBE.search(prompt) and not _SOMETHING_ELSE.search(prompt))


class Llava(RowSource):
    layout = "LLaVA conversations"
    names_its_folder = False

    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root)
        self.image_column = columns.named(options.image_column, "--image-column") or ("image",)
        self.reference_column = columns.named(options.reference_column, "--reference-column")
        self._every_answer = options.caption_column is not None
        if not self._every_answer:
            self.notes.append(
                "Only answers to a request to describe the image are read as captions. "
                "--caption-column conversations reads every row's first answer as one."
            )
        self.find_images()

    def image_of(self, record: Record) -> Any:
        image = super().image_of(record)
        if isinstance(image, list) and len(image) > 1:
            return Unusable("several images: the conversation is about more than one")
        return image

    def caption_of(self, record: Record) -> Any:
        answers = [record["conversations"][turn].get("value") for turn in self._turns(record)]
        return answers if len(answers) > 1 else answers[0] if answers else _NOT_A_CAPTION

    def with_caption(self, record: Record, caption: Any, row_id: str, copy: Copy) -> Record:
        if caption == self.caption_of(record):
            return record
        turns, answers = list(record["conversations"]), self._turns(record)
        for number, turn in reversed(list(enumerate(answers, 1))):
            key = f"{row_id}#{number}" if len(answers) > 1 else row_id
            if key in copy.keep:
                turns[turn] = {**turns[turn], "value": copy.caption(key, turns[turn].get("value"))}
            else:
                _drop_exchange(turns, turn)
        return {**record, "conversations": turns}

    def _turns(self, record: Record) -> list[int]:
        """The positions of the answers that are captions."""
        turns = record.get("conversations")
        found, prompt = [], ""
        for position, turn in enumerate(turns if isinstance(turns, list) else []):
            speaker = turn.get("from") if isinstance(turn, dict) else None
            if speaker in ("human", "user"):
                prompt = str(turn.get("value") or "")
            elif speaker in ("gpt", "assistant"):
                if self._every_answer:
                    return [position]
                found += [position] * asks_for_caption(prompt)
                prompt = "?"
        return found


def _drop_exchange(turns: list[Any], answer: int) -> None:
    """Remove an answer and its request, passing the image's marker on to the next request."""
    start = max(answer - 1, 0)
    marked = "<image>" in str(turns[start])
    del turns[start : answer + 1]
    if marked and start < len(turns) and isinstance(turns[start], dict):
        turns[start] = {**turns[start], "value": f"<image>\n{turns[start].get('value')}"}
