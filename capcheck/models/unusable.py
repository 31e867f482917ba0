"""Replies that hold no answer: their causes, and giving up on a model that sends nothing else."""

import re
from collections import Counter
from collections.abc import Hashable

from capcheck.core.errors import CapcheckError

REFUSED = "the model refused to answer"
MALFORMED = "malformed reply"
CUT_OFF = "the reply was cut off"
CHOSE_NONE = "the model chose none of the answers"
NO_ROOM = "the GPU has no room for the request"
_FIXES = {
    MALFORMED: "Use a model that takes images and follows instructions",
    CUT_OFF: "Turn the model's thinking off on its server, or use one that does not think",
    CHOSE_NONE: "Use an instruction-tuned model that answers without thinking first",
    NO_ROOM: "Free some of its memory, use a smaller model, or set CAPCHECK_RUNTIME=cpu-int8",
}
# Counted in images, so that a few awkward ones with many questions each cannot end an audit.
PATIENCE = 8
QUOTED_LENGTH = 200
_BEFORE_QUOTE = ': "'
_DECLINING = re.compile(
    r"\b(sorry|apolog\w+|cannot|can not|(ca|wo)n.t|will not|unable|not (able|allowed|permitted)"
    r"|declin\w+|refus\w+|as an ai)\b",
    re.IGNORECASE,
)


def quoting(cause: str, text: str) -> str:
    """An error that keeps the start of what the model said."""
    said = " ".join(text.split())
    more = "..." if len(said) > QUOTED_LENGTH else ""
    return f'{cause}{_BEFORE_QUOTE}{said[:QUOTED_LENGTH]}{more}"' if said else cause


def declines(text: str) -> bool:
    """Whether this reads as a refusal, which a server seldom marks as one."""
    return _DECLINING.search(text) is not None


class FirstReplies:
    """Watches a model until it shows that it can follow a request, by answering or by refusing."""

    def __init__(self, spec: str) -> None:
        self._spec = spec
        self._watching = True
        self._errors: list[str] = []
        self._subjects: set[Hashable] = set()

    @property
    def hopeless(self) -> bool:
        return len(self._subjects) >= PATIENCE

    def stop_watching(self) -> None:
        self._watching = False

    def add(self, subject: Hashable, error: str | None) -> None:
        """`subject` names the request's images. A fault of an image or a server tells nothing."""
        if (
            error is None
            or error.startswith(REFUSED)
            or declines(error.partition(_BEFORE_QUOTE)[2])
        ):
            self.stop_watching()
        elif self._watching and error.startswith(tuple(_FIXES)):
            self._errors.append(error)
            self._subjects.add(subject)

    def check(self) -> None:
        if not self.hopeless:
            return
        errors, self._errors, self._subjects = self._errors, [], set()
        parts = [error.partition(_BEFORE_QUOTE) for error in errors]
        ((cause, count),) = Counter(cause for cause, _, _ in parts).most_common(1)
        replies = [f' One reply: "{said}.' for one, _, said in parts if one == cause and said]
        fix = next(fix for start, fix in _FIXES.items() if cause.startswith(start))
        raise CapcheckError(
            f"None of the first {len(errors)} replies from {self._spec} could be used. "
            f"The commonest error, {count} times: {cause}.{''.join(replies[:1])} {fix}."
        )
