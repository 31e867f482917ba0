"""Tells a sentence that speaks of the task from one that speaks of the picture.

People also write "I" and "you" in captions, so each pattern needs a word for the task as well.
"""

import re

# A sentence shows its kind in its first words.
HEAD_CHARS = 240


def _compiled(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices))


_IMAGE = r"(?:image|picture|photo(?:graph)?|pic|attachment|file|upload|screenshot|visual)s?\b"
_THE_IMAGE = (
    rf"(?:(?:an?|any|the|this|that|these|your|such|actual|\w+ed|given|following) ){{0,3}}{_IMAGE}"
)
_PRODUCT = r"(?:caption|description|alt[ -]?text|summary|sentence|paragraph|tag|keyword|prompt)s?\b"
_SOON = r"[^.!?]{0,50}?"

_UNABLE = (
    r"(?:can't|cannot|can not|couldn't|could not|won't|will not|unable|don't|do not|didn't|did not"
    r"|wasn't able|shouldn't|should not|must not|haven't|have no|lack|having (?:trouble|difficulty)"
    r"|(?:rather|prefer) not|not (?:able|going|allowed|permitted|comfortable|capable|designed"
    r"|supposed"
    r"|equipped|programmed|willing|seeing|in a position))"
)
_TASK = (
    r"(?:describ(?!e how)|caption|help(?! but| it|ing| my| \w+ing\b)|assist|identify|provid|comply"
    r"|fulfill?|generat"
    r"|process|analy[sz]|engag|discuss|interpret|answer|respond|proceed|comment|produc|creat|writ"
    r"|offer"
    r"|speculat|support|do (?:that|this|so)\b|(?:continue|complete) (?:with )?(?:this|that|the"
    r"|your)"
    r"|(?:say|tell(?: you)?|determine|recognize|recognise|know|confirm|name) (?:who"
    r"|(?:real )?(?:people|indiv))"
    r"|(?:ability|capabilit|access to (?:\w+ )?(?:image|visual|photo|pic))|(?:give"
    r"|share) (?:you )?(?:an? |any )?(?:\w+ )?(?:descr|detail|capt)"
    rf"|(?:see|view|open|load|find|receiv|read|access|display|perceiv|detect|make out"
    rf"|work with)\w* {_THE_IMAGE})"
)
_POLICY = (
    r"(?:polic(?:y|ies)|guidelines|(?:safety|content) (?:filter|system|setting|reason|standard)"
    r"|terms of)"
)
_REFUSAL_WITHIN = _compiled(
    rf"\b(?:i|we)(?:'\w+)?(?: [\w']+){{0,3}} {_UNABLE}(?: [\w']+){{0,4}}? {_TASK}",
    r"\bi(?:'\w+)?(?: \w+){0,3} (?:decline|refrain from|refuse to (?:descr|capt|gener|prov)"
    r"|pass on this)",
    r"\b(?:as|i'm|i am)(?: just| only)? an? (?:[\w-]+ ){0,2}(?:ai|language model|text-\w+ \w+)(?:,"
    r"| (?:\w+ ){0,2}i\b| and| so|\W*$)",
    r"\b(?:not|isn't) something (?:that )?i(?:'m| can| am| will)",
    r"\b(?:against|beyond|outside(?: of)?|violates?) (?:my|our) (?:\w+ )?(?:guidelines|polic|capab"
    r"|abilit|program|princip)",
    r"\byou(?:'ve| have| may have| might have)? (?:forgot\w*|didn't|haven't|did not"
    r"|not)(?: \w+)? (?:attach|upload|includ|provid|shar|sen[dt])",
    rf"\b(?:please|could you|can you|you'll need to)(?: \w+){{0,2}} (?:re-?)?(?:upload|attach"
    rf"|share|send|provide)\w* (?:it|(?:\w+ ){{0,3}}{_IMAGE})",
)
_REFUSAL = _compiled(
    r"(?:(?:i'm|i am) (?:\w+ )?(?:sorry|afraid)|sorry|(?:my )?apologies|i apologi[sz]e"
    r"|unfortunately|regrettably)"
    rf"(?:\W*$|{_SOON}\b(?:{_UNABLE}(?: [\w']+){{0,4}}? {_TASK}|request|{_POLICY}|(?:no|this|the"
    rf"|that) {_IMAGE} (?:is|was|did|can|has|cont)))",
    r"(?:unable|not able|cannot|can't|can not) (?:to )?(?:describe|caption|assist|help with"
    r"|comply|identify (?:people|indiv)|provide|fulfil)",
    rf"(?:(?:it (?:seems|looks|appears)(?: like| that| as if)?|there(?:'s| is| was| (?:seems"
    rf"|appears) to be)) ){{0,2}}no {_IMAGE}"
    r"(?: (?:was|is|has|been|were)){0,2} (?:attached|provided|uploaded|included|shared|received"
    r"|to describe|here|in your)",
    rf"(?:it (?:seems|looks|appears)(?: like| that)? )?{_THE_IMAGE}(?: you \w+)? (?:didn't|did not"
    rf"|hasn't|has not|failed to|wasn't|was not|isn't|is not)"
    r"(?: been)? (?:come through|load|upload|attach|provided|visible to me)",
    rf"(?:this|that|the|your) (?:\w+ )?(?:request|content|prompt|response|output|input"
    rf"|{_IMAGE}){_SOON}"
    rf"(?:(?:violat|against|blocked|flagged|filtered|withheld|removed|rejected|not allowed"
    rf"|prohibited){_SOON}{_POLICY}"
    r"|(?:cannot|can't|could not) be (?:described|captioned|fulfilled)|(?:flagged|blocked) (?:as"
    r"|for|by|due))",
    r"unanswerable\W*$|no (?:can do|comment)\W*$",
    r"it (?:would be|is|wouldn't be|would not be|'s) (?:not |in)?appropriate (?:for me )?to",
    rf"(?:content|response|request|prompt|output|{_IMAGE}) (?:was |has been )?(?:blocked|filtered"
    rf"|flagged|moderated|withheld|redacted)\b",
    r"(?:blocked|filtered|refused|redacted|(?:nsfw|unsafe|inappropriate"
    r"|explicit) content detected)(?:\W*$|:| (?:by|due to|for) (?:\w+ )?(?:safety|content|polic"
    r"|moder))",
    r"(?:lo siento|lamento|désolée?|je suis désolée?|(?:es )?tut mir leid|entschuldigung|desculpe"
    r"|sinto muito|mi dispiace|извините|к сожалению|maaf|üzgünüm)"
    r".{0,30}(?:no puedo|ne peux|kann|não (?:posso|consigo)|non posso|не могу|tidak (?:dapat|bisa)"
    r"|m.yorum)",
    r"no puedo (?:descri|ayud|ident)|je ne peux pas (?:décri|vous|t'aid|ident)"
    r"|ich kann .{0,40}nicht (?:beschreiben|helfen)",
    r".{0,12}(?:抱歉|对不起|對不起|申し訳|죄송).{0,40}(?:无法|無法|不能|できません|수 없)",
    r"我(?:无法|無法|不能)",
)

_FAILED = (
    r"(?:errors?|fail(?:ed|s)|exceed(?:ed|s)|timed? ?out|invalid|incorrect|unavailable|overloaded"
    r"|denied|refused"
    r"|unsupported|not (?:found|supported|available|valid|exist|loaded)|expired|exhausted"
    r"|insufficient|corrupt(?:ed)?|too (?:large|long|many|low)"
    r"|(?:could not|couldn't|cannot|can't|unable to) (?:be )?(?:load|open|process|decod|read|fetch"
    r"|download|connect|generat|identify image|pars|retriev|complet)\w*"
    r"|reached|aborted|reset|at capacity|truncated|high demand)"
)
_MACHINE = (
    r"(?:request|api|server|service|model|tokens?|key|quota|rate limit|limit|connection|gateway"
    r"|endpoint|url|upstream|context"
    r"|input|payload|response|caption(?:ing)?|generation|inference|image|file|resource|credits?"
    r"|balance|deadline|access|authentication|operation|retries|json)"
)
_ERROR = _compiled(
    r"(?:(?!an?d? )\w+ ){0,2}(?:error|exception|fatal)(?: code)?(?:\W*$|\]|\s?[:(]| -| \[?\d{3}\b)"
    r"|err(?:no)?[:_ ]\w|warning: \w+ (?:is|was|not|fail)",
    r"(?:[\w.]+\.)?[a-z]{2,40}(?:error|exception)(?<!terror)(?:[:(]|$)",
    r"(?:http\S* |status(?: code)?:? )[45]\d\d\b|[45]\d\d\W+(?:bad|unauth|forbid|not found"
    r"|too many|internal|service|gateway|client|server|request|resource|payload)",
    r"(?:oops\W+|sorry\W+)?(?:something went wrong|(?:an? )?(?:\w+ ){0,2}(?:error|exception"
    r"|problem) (?:has )?occurred|there was an? (?:\w+ )?(?:error|problem|issue) (?:\w+ing|while"
    r"|with (?:your|the (?:req|im|ser))))",
    r"(?:i|we) (?:encountered|ran into|had) an? (?:\w+ )?(?:error|issue|problem) (?:while )?\w+ing",
    r"(?:cuda )?out of memory|(?:bad (?:gateway|request)|too many requests|unauthorized|forbidden"
    r"|not found|timeout|timed out|failed|overloaded|segmentation fault)(?:\W*$|:)",
    r"(?:please )?(?:try again|retry) (?:later|in |after)|no such file|permission denied"
    r"|[a-z]+_(?:error|exceeded|exhausted|failed|quota|filter|violation)\W*$",
    r"(?:error|failed|unable|could not|couldn't|cannot)(?: to| while| during| in)? (?:load|open"
    r"|process|decod|read|fetch|download|connect|generat|pars|retriev|call|get|caption|communicat"
    r"|analy)",
    r"you(?:'ve| have)? (?:exceeded|reached|hit|run out of) (?:your|the|\w+s\b).{0,30}(?:quota"
    r"|limit|cap\b)",
)
_ERROR_WITHIN = _compiled(
    rf"\b{_MACHINE}(?:'s)?(?: \S+){{0,4}}? {_FAILED}\b",
    rf"\b{_FAILED}(?: \S+){{0,2}}? {_MACHINE}\b",
)
# A screenshot of an error is a fair subject for a caption.
DESCRIBES = re.compile(
    r"^(?:an?|two|three|several|some) |\b(?:screen\w*|monitor|display\w*|show\w*|depict\w*"
    r"|demonstrat\w*"
    r"|read(?:s|ing)|say(?:s|ing)|stat(?:es|ing)|indicat\w*|dialog|window|sign|text|message"
    r"|(?:image|photo) of)\b"
)

_FILLER = (
    r"(?:(?:okay|ok|alright|all right|so|now|first|next|then|well|right|got it|but|also|actually"
    r"|wait|hmm+|finally|maybe),? )"
)
_DELIBERATES = (
    r"(?:describe|mention|write|craft|keep it|make sure|focus|include|avoid|note|identify"
    r"|analy[sz]e|figure out"
    r"|come up|produce|generate|provide|caption|check|double-check|re-?\w+ (?:that|this|the)|draft"
    r"|think|look (?:at|clos|again|care)"
    r"|examine|break (?:this|it|down)|start (?:by|with)|be (?:concise|brief|careful|specific)"
    r"|tackle|put (?:it|this|that)|structure|output|answer|count|go with|say|stick)"
)
_REASONING = _compiled(
    rf"{_FILLER}*the (?:user|prompt|task|request|instructions?"
    rf"|question)(?:'s request)? (?:\w+ ){{0,2}}(?:want|ask|need|request|provid|sen[td]|upload"
    rf"|shar|said|says|is to|requir|would like)\w*{_SOON}\b(?:me|{_PRODUCT}|describ|{_IMAGE})",
    rf"{_FILLER}*(?:i|we)(?: (?:need|have|want|ought) to| should| must| can just"
    rf"|'m (?:being )?asked to| (?:am|are) asked to)(?: \w+ly| also| first| not)? {_DELIBERATES}",
    rf"{_FILLER}+(?:let me|let's|i'll|i will|need to) (?:see|{_DELIBERATES})",
    r"(?:let me|let's) (?:think|see\W*$|look (?:clos|again|care|at th\w+ (?:image|pic|photo))"
    r"|check|double-check|re(?:consider|check|think|phrase|vise)|count|draft|craft|figure"
    r"|analy[sz]e|examine|tackle|start by|make sure|try again)",
    r"hmm+\b|wait(?:,| no\b| -|\.\.\.)|(?:need to|must|should) (?:describe|mention|produce"
    r"|keep it)",
    r"(?:my |internal )?(?:thinking|thoughts?|reasoning|chain[ -]of[ -]thought|scratchpad"
    r"|thought for \d+ \w+)(?: process)?\W{0,2}(?::|\.\.\.|$)",
    r"(?:analy[sz]ing|examining|considering|crafting|drafting|refining|identifying"
    r"|assessing) (?:\w+ ){0,3}(?:image|scene|request|caption|description|details|subject)[*.]*$",
    r"(?:step )?\d\W{1,5}(?:analy[sz]e|identify|understand|examine|draft|observe"
    r"|deconstruct) (?:the|key|main)\b",
    r"(?:that|this) (?:should (?:do|work|be (?:enough|good))|works|seems (?:good|fine|right)"
    r"|sounds (?:good|right))\W*$",
)

_PROMPT = _compiled(
    r"(?:(?:question|q|prompt|instructions?|task|input|query)\W{0,2}: ?\W{0,3})?"
    r"(?:(?:please|now|kindly|briefly|carefully|(?:can|could|would) you|i (?:want|need"
    r"|would like) you to|your (?:task|job) is to|in (?:\w+ ){1,3}(?:sentences?|words"
    r"|detail)),? ){0,3}(?:"
    rf"(?:describe|caption|explain|analy[sz]e|summari[sz]e|narrate|elaborate|examine|interpret"
    rf"|characteri[sz]e|annotate|tell (?:me|us))\b(?! [^ ]+s\b:)(?<!caption(?= (?:reads|says|on|in"
    rf"|at|below|above|under)))(?:{_SOON}\b(?:{_IMAGE}|scene|you see)| this\W*$| it\b| in detail)"
    rf"|(?:write|generate|provide|give|create|produce|compose|craft|offer|share|render|present"
    rf"|output|return|draft|suggest|come up with)\b{_SOON}\b(?:{_PRODUCT}|depiction|explanation"
    rf"|account of|narrative|overview)"
    rf"|(?:list|identify|name|tag|detail) (?:all|every|the|each|what){_SOON}\b{_IMAGE}"
    rf"|(?:look (?:\w+ly )?at|take a look at|study|given"
    rf"|based on) {_THE_IMAGE},? (?:\w+ly )?(?:and )?(?:describe|write|tell|give|provide|generate)"
    rf"|what(?:'s| is| are| do| does| can| objects)\b(?: \w+){{0,5}}(?<! of) {_THE_IMAGE}"
    rf"(?: \w+){{0,2}} ?\?|what (?:do|can) you see\b|how would you (?:describe|caption)"
    r"|(?:answer|respond|reply) (?:in|with|only|using|the question)\b)",
    r"you(?: are|'re) (?:an?|the) (?:[\w-]+,? ){0,4}(?:assistant|ai|model|captioner|annotator"
    r"|expert|system|bot)\b",
    r"a chat between a curious|below is an instruction|caption (?:en|es|fr|de)$",
)
# These count only next to a prompt.
INSTRUCTION = re.compile(
    r"(?:please |also,? )?(?:be|do not|don't|never|always|only|avoid|keep|use|include|mention"
    r"|focus|start"
    r"|begin|limit|make|ensure|omit|pay|write|output|return|describe|you|your|no more|at most"
    r"|max\w*)\b"
)

_OPENING = _compiled(
    r"(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|alright|all right|no problem"
    r"|got it|understood|gladly|yes,? (?:of course|certainly|sure)"
    r"|you got it|with pleasure|my pleasure|(?:great|good) (?:question|choice)|(?:hello|hi"
    r"|hey)(?: there)?(?!,))(?:[!,.:]| ?[\u2013\u2014]| -|$)",
    rf"(?:here(?:'s| is| are)|below (?:is|are)|the following is|this is (?=my"
    rf"|a \w+ description))[^.!?:]{{0,60}}?\b(?:{_PRODUCT}|breakdown|analysis|rundown|overview"
    rf"|attempt|take\b|options|what (?:i|the|is|'s)|what's|how i|json|version|(?:key"
    rf"|main) (?:details|elements))",
    r"here (?:you go|you are|it is|goes)\W*(?:$|:)",
    r"(?:i'd|i would|i'm|i am|i'll|i will)?(?: ?be)? ?(?:more than )?(?:happy|glad|delighted"
    r"|love) to (?:help|describe|assist|caption|provide)",
    rf"(?:yes, )?(?:i'll|i will|i can|let me|allow me to|let's)(?: \w+){{0,4}}? (?:describe"
    rf"|caption|help (?:you|with)|(?:provide|give|offer|write) {_SOON}{_PRODUCT}|break (?:it"
    rf"|this) down|take a (?:\w+ )?look|walk you|dive in)",
    rf"thank(?:s| you) for (?:shar|upload|send|provid|th(?:e|is) (?:\w+ )?{_IMAGE}|your (?:quest"
    rf"|req|{_IMAGE}))",
    rf"(?:(?:wow|oh|ah|ooh)\W+)?(?:what an? |that's an? )(?:\w+,? ){{1,3}}(?:{_IMAGE}|shot"
    rf"|scene) ?!|(?:great|nice|lovely|beautiful) (?:{_IMAGE}|shot)!",
    rf"an? (?:good|suitable|possible|fitting|great) caption{_SOON}(?:be|is)\b"
    rf"|as (?:you )?requested[,:]",
)
_CLOSING = _compiled(
    r"(?:(?:please|just|and|so|also|do),? )?(?:let me know|feel free to (?:ask|let|reach|share"
    r"|adjust|tweak|modify|request|use|edit|tell|send)|(?:don't|do not) hesitate to (?:ask|let"
    r"|reach))",
    r"(?:i )?hope (?:this|that|it|the|my|you find)(?: \w+){0,2} (?:helps?|helpful|useful|works"
    r"|is what|meets|answers|gives you|fits|suits|captures)",
    r"(?:would|do) you (?:also )?(?:like|want|need|prefer) (?:me|more|any|further|additional"
    r"|another|it\b|to know|an? (?:\w+ ){0,2}(?:version|caption|descr|variat|list)|help"
    r"|some \w+ (?:opt|cap))",
    r"(?:want|need) (?:me to|an? (?:\w+ ){0,2}(?:version|caption)|more detail|anything)|(?:shall"
    r"|should|can|may) i (?:\w+ ){0,2}(?:help|assist|make|add|expand|descr|write|provide|short"
    r"|elabor)",
    r"(?:is there )?any(?:thing)? (?:else|more|specific|other \w+"
    r"|in particular)(?: \w+){0,4} (?:i can|you)|anything else\?|how (?:else )?(?:can"
    r"|may) i (?:help|assist)",
    r"(?:if|should) you(?:'d)? (?:would )?(?:need|want|like|have|prefer|require"
    r"|wish)\b.{0,100}?\b(?:let me|i can|i'd|i'm|i'll|i could|feel free|just (?:ask|say|tell)"
    r"|tell me)",
    r"does (?:this|that)(?: \w+)? (?:help|work|meet|answer|suit|fit)|i can (?:also )?(?:make it"
    r"|shorten|expand|adjust|rewrite|tailor|also)",
    r"(?:this|the above|my) (?:caption|description|alt text) (?:\w+ly )?(?:captures|highlights"
    r"|focuses|conveys|describes|is|aims|provides|covers|emphasi|avoids|keeps|should|was)",
    r"(?:word|character|token) count\W{1,4}\d|\d+ (?:words|characters|tokens)\W*$"
    r"|happy (?:captioning|posting)|(?:i'm here|glad i could|always happy) (?:to )?help"
    r"|thanks? (?:you )?for asking",
    r"(?:please )?(?:note|disclaimer)\b.{0,40}?\b(?:i(?:'ve| have| am| did| kept| avoided)"
    r"|(?:this|the) (?:caption|description))\b",
)

_ANCHORED = (
    ("reasoning", _REASONING),
    ("prompt", _PROMPT),
    ("closing", _CLOSING),
    ("opening", _OPENING),
)


def plain(sentence: str) -> str:
    """A sentence's first words as the patterns expect them."""
    return sentence[:HEAD_CHARS].lower().replace("\u2019", "'").lstrip("#*_>-([ \xa1\xbf")


def kind_of(sentence: str, may_be_personal: bool = True) -> str | None:
    """refusal, error, reasoning, prompt, opening or closing, or None for part of a caption."""
    head = plain(sentence)
    if _REFUSAL.match(head) or (may_be_personal and _REFUSAL_WITHIN.search(head)):
        return "refusal"
    if _ERROR.match(head):
        return "error"
    for kind, pattern in _ANCHORED:
        if pattern.match(head):
            return kind
    return None


def tells_of_failure(sentence: str) -> bool:
    """Whether it says that part of a program failed, in any order of words."""
    head = plain(sentence)
    return bool(not DESCRIBES.search(head) and _ERROR_WITHIN.search(head))
