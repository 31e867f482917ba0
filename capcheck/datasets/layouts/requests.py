"""Whether a request in a conversation asks for a description of the whole image."""

import re

IMAGE_MARKER = re.compile(r"<[/|]?(?:image|img)\w{0,16}\|?>")
_PICTURE = r"(?:image|picture|photo|photograph|scene|snapshot|illustration|artwork|x-ray)"
_DESCRIBE = re.compile(
    r"\b(?:descri|caption|summar|explain|explanation|elaborate|analy[sz]|account|narrat|portray"
    r"|detail|interpretation|overview|rundown|walk me through|break down|tell me about"
    r"|depict(?:ion)?\b|characteri[sz]e|recount|synopsis|alt[- ]text|(?:in|into) words)"
)
_SOMETHING_ELSE = re.compile(
    r"^(?:what|which|who|where|when|is|are|does|do|did)\b|\[\d"
    r"|\b(?:why|how|story|poem|joke|funny|humou?r\w*|imagine|region|option|answer)\b"
)
_OPEN_QUESTION = re.compile(
    r"(?:what(?: is|'s| are| do you| can you| does)|how would you|tell me what you)"
    r"(?: (?:see|describe|think|is|going on|happening|shown|depicted|the key elements|this|in|on))*"
    rf"(?: (?:the|this) (?:given )?{_PICTURE})?(?: about| show| depict)?"
)
# "Describe it briefly" needs no word for the picture to be about all of it.
SHORT_REQUEST_WORDS = 4


def asks_for_caption(prompt: str) -> bool:
    prompt = " ".join(IMAGE_MARKER.sub(" ", prompt[:1000].lower()).split())
    if not prompt or _OPEN_QUESTION.fullmatch(prompt.rstrip("?.' ")):
        return True
    is_whole = re.search(_PICTURE, prompt) or len(prompt.split()) <= SHORT_REQUEST_WORDS
    return bool(is_whole and _DESCRIBE.search(prompt) and not _SOMETHING_ELSE.search(prompt))
