"""Talk that no set wording catches: a sentence that names nothing visible, and is about the task.

Each kind needs cues from two or three groups, in any order.
"""

import re

from capcheck.claims.defects.text import names_a_thing
from capcheck.claims.defects.wordings import DESCRIBES, plain


def _cue(choices: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(choices.split())})\b".replace("~", " "))


_SELF = _cue("i me my")
_READER = _cue("you your")
_REGRET = _cue(r"sorry apolog\w+ afraid regret\w*")
_DENIAL = _cue(
    r"no not \w+n't cannot unable impossible beyond against inappropriate declin\w+ refus\w+"
)
_DECLINING = _cue(
    r"(?:rather|prefer|choose)~not (?:designed|programmed|trained|instructed)~(?:not~)?to"
    r" (?:have|need|going)~to~(?:skip|decline|refuse|pass) no~(?:image|picture|photo)"
    r" outside~(?:of~)?(?:what|my) can't~(?:go~there|do~it)"
)
_DESCRIBING = _cue(r"describ\w+ descriptions? caption\w* alt~text")
_REQUEST = _cue(
    r"request\w* questions? task answer\w* assist(?:ance)? respon\w+ conversation chat prompt"
)
_RULES = _cue(
    r"polic(?:y|ies) guidelines? rules privacy safety restrict\w+ inappropriate ethical allowed"
    r" permitted"
)
_PICTURE = _cue(r"images? pictures? photos? photographs? attachments? visual content")
_SEEING = _cue(
    r"(?:view|look|see|process|analy[sz]|access|open|interpret|identif)\w*(?:~at)?~(?:images"
    r"|pictures|photos)"
)
_SENT = _cue(r"attach\w* upload\w* (?:your|our|the)~(?:message|conversation|chat) came~through")
_FAULT = _cue(
    r"errors? exception failed failure timeout timed~out overloaded unavailable unexpected invalid"
    r" exceed\w+ maximum denied unauthori[sz]ed expecting missing busy loading expired retry"
    r" try~again"
)
_MACHINE = _cue(
    r"api http\w* server network requests? requested tokens? context model quota endpoint backend"
    r" json"
    r" gpu cuda memory tensors? socket ssl proxy worker inference parameters? argument payload"
    r" stream"
    r" status code line~\d+ attempts? service base64 bytes unexpected~error try~again later"
)
_CODE = re.compile(
    r"object (?:has no attribute|is not \w+able)|index out of range|^\w+_(?:reason|code"
    r"|error)\W{1,3}\w+\W*$"
    r"|\(char \d+\)|\b[a-z]+\(\) (?:got|missing|takes)|is not defined$|no module named|(?:response"
    r"|output|reply) (?:was|is) empty"
    r"|connectionpool"
)
_INTENT = _cue(
    r"(?:i|we)~(?:\w+~)?(?:should|need|must|will|have~to"
    r"|want~to) i'll i'm~(?:\w+~)?\w+ing let~me let's"
    r" (?:they|user)~(?:\w+~)?(?:wants?|asked|asks|asking|needs?) (?:the|my)~(?:task|goal"
    r"|job)~(?:\w+~)?is"
)
_WORK = _cue(
    r"describ\w+ descriptions? caption\w* answer phras\w+ mention\w* concise factual sentences?"
    r" draft\w*"
    r" main~subject focus\w* identify\w* analy[sz]\w+ figure~out wording details response"
)
_COMMAND = re.compile(
    r"(?:^|, |\band |\bthen |\bplease )(?:describe|caption (?:this|the|it)|tell me|say what)\b"
)
_SERVICE = _cue(
    r"describ\w+ descriptions? caption\w* versions? questions? help(?!~but)\w* assist\w* revis\w+"
    r" adjust\w*"
    r" rewrit\w+ rephras\w+ tweak\w* shorter longer funnier hashtags alternatives? more~details?"
    r" else"
    r" elaborate tone got~you requested asked further looking~for"
)
_ASIDE = re.compile(
    r"(?:enjoy|cheers|no worries|you're welcome|(?:happy|glad) to (?:go|help|add|expand|explain).*"
    r"|how about(?: this)?|try this|yes|done)\W*$"
)
# Things in the vocabulary that talk about the task names too.
_JARGON = re.compile(
    r"\b(?:user|assistant|model|server|key|file|token|gateway|page|line|column|network|traffic"
    r"|stream"
    r"|worker|photographer|base|photo|photograph|picture|balance|face|individual|people|person)s?\b"
)
_ANY = frozenset(
    re.findall(
        r"[\w']+",
        "i i'm i'll i've i'd me my we our you your you'd you've you'll please let's want say happy"
        " glad user task"
        " sorry apologies cannot"
        " doesn't isn't can't describe describing description caption error failed failure tokens"
        " api"
        " server model request expecting attribute attached uploaded unavailable invalid exceeded"
        " timeout again inappropriate",
    )
)


def may_hold_talk(raw: str, words: list[str]) -> bool:
    """A quick test that most captions fail."""
    return not _ANY.isdisjoint(words) or "?" in raw or "!" in raw or ":" in raw or "[" in raw


def hinted_kind(sentence: str, is_first: bool, is_last: bool) -> str | None:
    head = plain(sentence)
    kind = _of_failure(head) or _of_task(head, is_first, is_last)
    return kind if kind and is_abstract(head) else None


def is_abstract(sentence: str) -> bool:
    return not names_a_thing(_JARGON.sub("", sentence.lower()))


def _of_failure(head: str) -> str | None:
    if _SELF.search(head) and (_DECLINING.search(head) or _has_all(head, _REGRET, _RULES)):
        return "refusal"
    if _DENIAL.search(head):
        speaks = _SELF.search(head)
        if _REGRET.search(head):
            is_refusal = _has(head, _DESCRIBING, _REQUEST, _RULES, _PICTURE) or "i can" in head
        elif speaks:
            is_refusal = _has(head, _REQUEST, _RULES, _SEEING, _SENT) or "description" in head
        else:
            is_refusal = _has(head, _DESCRIBING) and _has(head, _RULES)
            is_refusal |= _has(head, _PICTURE) and _has(head, _SENT)
        if is_refusal:
            return "refusal"
    if _CODE.search(head):
        return "error"
    faults = _FAULT.findall(head)
    is_error = faults and len({*faults, *_MACHINE.findall(head)}) > 1 and _MACHINE.search(head)
    return "error" if is_error and not DESCRIBES.search(head) else None


def _of_task(head: str, is_first: bool, is_last: bool) -> str | None:
    if _COMMAND.search(head) and is_first:
        return "prompt"
    is_offer = _has(head, _SERVICE) and (_has(head, _READER, _SELF) or head.endswith("?"))
    if is_last and not is_first and (is_offer or _ASIDE.match(head)):
        return "closing"
    if _has(head, _INTENT) and _has(head, _WORK) and not _has(head, _READER):
        return "reasoning"
    if not is_first or is_last:
        return None
    if head.endswith("?") and re.match(
        r"what(?:'s| is| does) (?:this|that|going on|happening|shown|in)", head
    ):
        return "prompt"
    introduces = head.rstrip("* ").endswith(":") and "here" in head and _has(head, _DESCRIBING)
    return "opening" if is_offer or introduces or _ASIDE.match(head) else None


def _has_all(head: str, *cues: re.Pattern[str]) -> bool:
    return all(cue.search(head) for cue in cues)


def _has(head: str, *cues: re.Pattern[str]) -> bool:
    return any(cue.search(head) for cue in cues)
