"""Conversations: LLaVA's `conversations[{from, value}]`, or `messages[{role, content}]`.

Only the answer to a request for a description of the whole image is a caption. Any other row is
unscored, since "Yes" or a story about the picture would be flagged without being false.
"""

from typing import Any

from capcheck.datasets.columns import Columns, is_captionish, is_text, lookup, plain
from capcheck.datasets.formats.base import Format, Record
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.layouts.requests import IMAGE_MARKER, asks_for_caption
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.names import Root
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.places import DROP, Changes, Place, find
from capcheck.datasets.source import Unusable

LLAVA = "LLaVA conversations"
_ASSISTANTS = ("gpt", "assistant", "model")
# Where a part of a message names its image, by OpenAI's, Qwen's and transformers' conventions.
_IN_PARTS = (("image_url", "url"), ("image_url",), ("image",), ("url",), ("path",))


class Conversation(Captions):
    absent = Unusable("not a caption: the row answers a question")

    def __init__(self, key: str, layout: str, every_answer: bool) -> None:
        super().__init__((key,))
        self.key = key
        self.layout = layout
        self._every_answer = every_answer
        self.notes = [
            "Only answers to a request to describe the image are read as captions. "
            f"--caption-column {key} reads every row's first answer as one."
        ] * (not every_answer)

    def is_about_one_image(self, record: Record) -> bool:
        return True

    def images(self, record: Record) -> list[tuple[Place, Any]]:
        """Those that the messages name themselves."""
        return [
            ((self.key, position, *place, *found[0][0]), found[0][1])
            for position, turn in enumerate(self._turns(record))
            for place, part in _image_parts(turn)
            if (found := [f for at in _IN_PARTS for f in find(part, at) if is_text(f[1])])
        ]

    def _turns(self, record: Record) -> list[Any]:
        turns = record.get(self.key)
        return turns if isinstance(turns, list) else []

    def _is_in_list(self, place: Place) -> bool:
        return False

    def _find(self, record: Record) -> list[tuple[Place, Any]]:
        found, prompt = [], ""
        for position, turn in enumerate(self._turns(record)):
            if _is_request(turn):
                prompt = _text(turn)
            elif _speaker(turn) in _ASSISTANTS:
                answer = [((self.key, position, *place), text) for place, text in _texts(turn)]
                if self._every_answer:
                    return answer
                found += answer * asks_for_caption(prompt)
                prompt = "?"
        return found

    def _dropped(self, record: Record, places: list[Place], kept: list[Place]) -> Changes:
        """An answer takes its request along. If that brought the image, the next request does."""
        turns = self._turns(record)
        answers = {int(place[1]) for place in places} - {place[1] for place in kept}
        requests = {n - 1 for n in answers if n and _is_request(turns[n - 1])}
        gone = answers | requests
        changes = super()._dropped(record, [p for p in places if p[1] not in answers], kept)
        for request in sorted(requests):
            markers = "".join(f"{mark}\n" for mark in IMAGE_MARKER.findall(_text(turns[request])))
            if not markers and not _image_parts(turns[request]):
                continue
            heir = next((n for n in range(request, len(turns)) if n not in gone), None)
            gone.remove(request)
            if heir is not None and _is_request(turns[heir]):
                gone.add(heir)
                reworded = _saying(turns[request], markers + _text(turns[heir]))
                changes |= {(self.key, request, *place): new for place, new in reworded.items()}
        return changes | {(self.key, position): DROP for position in gone}


def conversation_in(
    columns: Columns, options: ReadOptions, holds_images: bool
) -> Conversation | None:
    """The conversations of a table, unless its captions are in a column of their own."""
    wanted = options.caption_columns
    for key in filter(lambda key: any(map(_is_dialogue, columns.values(key))), columns.keys):
        turns = [turn for _, turn in find(columns.records, (key,)) if isinstance(turn, dict)]
        is_llava = key == "conversations" and any("value" in turn for turn in turns)
        if wanted:
            is_meant = [lookup(columns.records, name) for name in wanted] == [(key,)]
        else:
            rivals = [k for k in columns.keys if is_captionish(k) and k not in (key, "prompt")]
            has_rival = any(is_text(value) for k in rivals for value in columns.values(k))
            is_meant = not has_rival or (is_llava and not holds_images)
        if is_meant:
            return Conversation(key, LLAVA if is_llava else "chat messages", bool(wanted))
    return None


class Chat(RowSource):
    names_its_folder = False
    captions: Conversation

    def __init__(
        self, table: Format, root: Root, columns: Columns, options: ReadOptions, talk: Conversation
    ) -> None:
        super().__init__(table, root)
        self.layout, self.gives_way = talk.layout, talk.layout != LLAVA
        self.captions = talk
        self.notes += talk.notes
        chosen = columns.named(options.image_column, "--image-column")
        # The first rows may be of text alone.
        usual = dict.fromkeys(["image", "images", *columns.image_candidates()])
        self.image_columns = [chosen] if chosen else [(key,) for key in usual]
        self.finish(columns, options)

    def images_of(self, record: Record) -> list[tuple[Place, Any]]:
        return super().images_of(record) or self.captions.images(record)


def _is_dialogue(turns: Any) -> bool:
    return isinstance(turns, list) and any(_speaker(turn) in _ASSISTANTS for turn in turns)


def _is_request(turn: Any) -> bool:
    """By any speaker, since a question that went unseen would make its answer a caption."""
    return isinstance(turn, dict) and _speaker(turn) not in ("system", *_ASSISTANTS)


def _speaker(turn: Any) -> str:
    name = (turn.get("from") or turn.get("role")) if isinstance(turn, dict) else None
    return plain(name) if isinstance(name, str) else ""


def _content_key(turn: Record) -> str:
    return "value" if turn.get("content") is None else "content"


def _parts(turn: Any) -> list[tuple[Place, Any]]:
    return find(turn, (_content_key(turn),)) if isinstance(turn, dict) else []


def _texts(turn: Record) -> list[tuple[Place, Any]]:
    return [
        ((*place, "text"), part.get("text")) if isinstance(part, dict) else (place, part)
        for place, part in _parts(turn)
        if not isinstance(part, dict) or part.get("type") in ("text", "input_text", "output_text")
    ]


def _text(turn: Record) -> str:
    return " ".join(str(text or "") for _, text in _texts(turn))


def _image_parts(turn: Any) -> list[tuple[Place, Record]]:
    parts = _parts(turn)
    return [(at, p) for at, p in parts if isinstance(p, dict) and "image" in str(p.get("type"))]


def _saying(turn: Record, text: str) -> Changes:
    """Give a turn other words, and leave it its images."""
    if not (texts := _texts(turn)):
        return {(_content_key(turn), len(_parts(turn))): {"type": "text", "text": text}}
    return {place[:2]: DROP for place, _ in texts[1:]} | {texts[0][0]: text}
