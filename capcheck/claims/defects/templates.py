"""What a chat template or a tokenizer left behind: thinking blocks, turns and special tokens."""

import re
from collections.abc import Iterator

from capcheck.claims.defects.text import Cut, Text
from capcheck.claims.defects.wordings import kind_of

_THINK = (
    r"(?:\w{1,10}:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratch_?pad|reflection"
    r"|plan)"
)
_THOUGHT = re.compile(
    rf"(?i)[<\[\u25c1]\|?(?P<close>/|end_of_)?(?:begin_of_)?{_THINK}\|?[>\]\u25b7]"
    r"|<\|channel\|?>(?:analysis|thought)|(?P<final><\|channel\|>final|<channel\|>|assistantfinal)"
)
_ROLES = r"system|user|human|assistant|model|gpt|bot|ai"
_TURN = re.compile(
    rf"(?:<\|(?:im_start|start_header_id|start|header_start)\|>|<start_of_turn>)\s?(?:{_ROLES})\b"
    r"(?:<\|(?:end_header_id|header_end)\|>)?"
    rf"|<[|\uff5c](?i:{_ROLES})[|\uff5c]>:?|\[/?INST\]|<<SYS>>"
    rf"|(?:^|(?<=\n))(?:{_ROLES})(?:\r?\n|$)|(?<=[.?])(?:assistant|model)\n"
    rf"|### ?(?i:{_ROLES}|instruction|input|response)\b ?:"
    r"|\b(?:USER|HUMAN|ASSISTANT|SYSTEM|GPT) ?:"
    r"|(?:^|(?<=[\n>])|(?<=[.?!>] ))\*{0,2}(?:[Aa]ssistant|(?P<weak>[Uu]ser|[Hh]uman|[Ss]ystem|AI"
    r"|gpt|Bot)):\*{0,2}"
)
_ANY_ROLE = ("user", "human", "assistant", "system", "model\n", "gpt", "inst", "###", "ai:", "<")
_ANSWERS = re.compile(r"(?i)assistant|model|gpt|bot|\bai\b|/inst|response")
_TOKEN = re.compile(
    r"<[|\uff5c][^<>\s]{1,40}[|\uff5c]>|<\|[\w/]{1,30}>?$|<\w{1,20}\|>|<</?SYS>>"
    r"|</?(?i:s|[be]o[sta]|eo[ci]|sos|pad|unk|sep|cls|mask|start|end|stop|img|im|box|ref|quad"
    r"|grounding"
    r"|phrase|object|poly|0x[0-9a-f]{2}|(?:loc|seg|unused|extra_id|patch_index)_?\d{1,5}|imagehere"
    r"|(?:start|end|begin|im|img|tool|image|vision|fake|eos|bos|pad)_\w{1,30}|\w{1,30}_(?:token|end"
    r"|start)"
    r"|global-img|row_\d_col_\d|(?-i:\w{1,20}_CAPTION|OD|OCR))>"
    r"|\[/s\]|\[/?(?:CLS|SEP|PAD|UNK|MASK|[BES]OS|END|EOT|STOP|IMG(?:_[A-Z]{1,8})?|gMASK"
    r"|unused\d{1,3})\]"
)
_SEQUENCE_ENDS = re.compile(r"^startseq\b|\bendseq$|###$")
_WORD_PIECE = re.compile(r"\u2581|\u010a(?![a-z])|(?<=\w)\u0120|(?<=[a-z]) ##(?=[a-z])|(?<=\w)@@ ")


def thoughts(text: Text) -> Iterator[Cut]:
    raw, start, done = text.raw, None, 0
    if not ("<" in raw or "[" in raw or "\u25c1" in raw or "assistantfinal" in raw):
        return
    for tag in _THOUGHT.finditer(raw):
        if tag["close"] or tag["final"]:
            # A template often opens the block itself, so that only its end is in the reply.
            yield Cut("leaked_reasoning", done if start is None else start, tag.end())
            start, done = None, tag.end()
        elif start is None and (tag[0][0] != "[" or not tag.start()):
            start = tag.start()
    if start is not None:
        answer = re.search(r"(?i)<(?:answer|caption)>", raw[start:])
        yield Cut("leaked_reasoning", start, start + answer.start() if answer else len(raw))


def turns(text: Text) -> Iterator[Cut]:
    """Keeps the captioner's first turn."""
    raw, lower = text.raw, text.raw.lower()
    if not any(cue in lower for cue in _ANY_ROLE):
        return
    marks = list(_TURN.finditer(text.unquoted if '"' in raw else raw))
    ends = [*(mark.start() for mark in marks), len(raw)]
    said = [raw[mark.end() : end].strip() for mark, end in zip(marks, ends[1:], strict=True)]
    # "Human: a man in a hat" may be one field of a caption.
    if all(mark["weak"] for mark in marks) and not any(map(_is_prompt, said)):
        return
    lead = _TOKEN.sub("", raw[: ends[0]]).strip()
    answers = [at for at, mark in enumerate(marks) if _ANSWERS.search(mark[0]) and said[at]]
    is_token = any(mark[0][0] in "<[" for mark in marks)
    defect = "special_tokens" if is_token and len(marks) == 1 else "echoed_prompt"
    if lead and not _is_prompt(lead) and answers[:1] != [0]:
        yield Cut(defect, ends[0], len(raw))
    elif answers:
        yield from text.around(defect, marks[answers[0]].end(), ends[answers[0] + 1])
    else:
        yield from (text.without(defect, *mark.span()) for mark in marks)


def _is_prompt(said: str) -> bool:
    return said.endswith("?") or kind_of(said) == "prompt" or said.startswith("A chat between")


def tokens(text: Text) -> Iterator[Cut]:
    raw = text.raw
    if "<" in raw or "[" in raw:
        for token in _TOKEN.finditer(raw):
            start, end = token.span()
            if raw[start - 1 : start] == raw[end : end + 1] == '"':
                continue
            parts_words = start and raw[start - 1] not in " >]\n" and raw[end : end + 1].isalnum()
            cut = Cut("special_tokens", start, end, " ")
            yield cut if parts_words else text.without("special_tokens", start, end)
    if "seq" in raw or (raw.endswith("###") and raw.count("###") == 1):
        yield from (Cut("special_tokens", *end.span()) for end in _SEQUENCE_ENDS.finditer(raw))
    if not raw.isascii() or "##" in raw or "@@" in raw:
        for piece in _WORD_PIECE.finditer(raw):
            starts_word = len(piece[0]) == 1 and raw[piece.start() - 1] != " "
            yield Cut("special_tokens", *piece.span(), " " if starts_word else "")
