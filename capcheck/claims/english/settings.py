"""Finds what is said of the whole picture: indoors or out, the time of day, the weather."""

from collections.abc import Iterator

from capcheck.claims.english.statement import Found, Statement, pattern, wordings
from capcheck.claims.lexicon import words

_PICTURE = "(?:photo|photograph|picture|image|shot|portrait|scene|view|snapshot|photography)"
_VENUE = f"""(?:{_PICTURE}|setting|environment|area|space|location|venue|event|market|pool|court
    |arena|stadium|rink|cafe|restaurant|patio|enclosure|park|skate park|tennis court|swimming pool
    |dining|seating|festival|concert|gathering|landscape|garden|station|mall|gym|track)"""
_WEATHER = f"""(?:day|morning|afternoon|evening|night|weather|conditions|sky|skies|{_PICTURE}
    |setting|landscape|street|city|beach|park|field|road|forest|slope|hill)"""
_OF = "(?= (?:(?:, |and )?[\\w-]+ ){{0,2}}?{})"
_IS = "(?:(?<= is )|(?<= 's )|(?<= be )|(?<= appears )|(?<= looks ))"
_HEAVY = "(?:the )?(?:(?:a )?(?:heavy|light|pouring|thick|dense|falling|morning) )?"
_COLOURLESS = "(?:black(?: and | & |-and-)white|monochrome|monochromatic|gr[ae]yscale|b & w)"
_WORDINGS = {
    "indoors": f"indoors|indoor{_OF.format(_VENUE + ' ')}",
    "outdoors": f"""outdoors|outdoor{_OF.format(_VENUE + " ")}
        |outside(?= (?:[.,^]|on|in|at|during|with|near|next to|under|and) )""",
    "night": f"""(?:at|during the|in the|by) (?:night ?time|night-time|night)(?! (?:sky|stand))
        |after dark|(?:night ?time|night-time|night|nocturnal)(?= (?:\\w+ )?{_WEATHER} )
        |{_IS}(?:nighttime|night)(?= [.,^])""",
    "day": f"""(?:during|in) (?:the |broad )?(?:day ?time|daylight)|during the day
        |daytime(?= (?:\\w+ )?{_WEATHER} )|{_IS}daytime""",
    "sunset": f"""(?:at|during) (?:a |the )?(?:sunset|sunrise|dusk|dawn|twilight|golden hour)
        |(?:sunset|sunrise|twilight)(?= {_WEATHER} )|(?:sunset|sunrise)(?= over )""",
    "sunny": f"sunny{_OF.format(_WEATHER + ' ')}|{_IS}sunny",
    "overcast": f"overcast|cloudy{_OF.format(_WEATHER + ' ')}|{_IS}cloudy",
    "rain": f"(?:in|through) {_HEAVY}rain|rainy|{_IS}raining",
    "snow": f"(?:in|through) {_HEAVY}snow|snowy{_OF.format(_WEATHER + ' ')}|{_IS}snowing",
    "fog": f"""(?:in|through) {_HEAVY}(?:fog|mist)
        |(?:foggy|misty){_OF.format(_WEATHER + " ")}|{_IS}foggy""",
    "black and white": f"""{_COLOURLESS}(?= (?:, )?(?:\\w+ )?{_PICTURE} )
        |(?:in |{_IS}){_COLOURLESS}(?= [.,^]| with )""",
    "colour": "colou?r(?= (?:photo|photograph|picture|image) )",
}
_VALUES = list(_WORDINGS)
_SETTING = pattern("|".join(f"({wording})" for wording in _WORDINGS.values()))
_GREYS = frozenset({"black", "white", "gray", "grey", "silver"})
_DEPICTS = ("of", "shows", "showing", "depicts", "depicting", "displays", "displaying")
# What is seen through these, or in them, is not the picture's own setting.
_OPENINGS = frozenset({"window", "windows", "doorway", "poster", "mural", "screen", "television"})


def find(said: Statement) -> Iterator[Found]:
    tokens = said.tokens
    if said.words.isdisjoint(words("setting cues")):
        return
    for first, end, match, _ in wordings(_SETTING, tokens):
        value = _VALUES[(match.lastindex or 1) - 1]
        before, after = tokens[first - 1], tokens[end]
        if first in said.hidden or "or" in (before.word, after.word):
            continue
        if before.word in ("partly", "partially", "slightly", "somewhat"):
            continue
        if tokens[first].tag == "prep" and after.tag in ("noun", "ed") and after.word != "time":
            continue  # "in snow gear", "in the snow covered hills"
        if tokens[first].tag == "name" or not _is_of_picture(said, first, end, value):
            continue
        yield Found(first, end - 1, None, value)


def _is_of_picture(said: Statement, first: int, end: int, value: str) -> bool:
    tokens = said.tokens
    if value == "outdoors":
        is_part = (
            tokens[first - 1].word in ("the", "an", "from") and tokens[first].word == "outside"
        )
        looks = any(
            token.word.startswith(("look", "gaz", "star", "view")) for token in tokens[:first]
        )
        return not is_part and not looks and said.words.isdisjoint(_OPENINGS)
    if value in ("black and white", "colour"):
        pictures = (
            at for at, token in enumerate(tokens) if token.lemma in words("pictures", "views")
        )
        at = min(pictures, key=lambda at: abs(at - end), default=None)
        if at is None or at in said.things or tokens[at].plural:
            return False
        if tokens[first].word.startswith("mono") and said.words & (words("colours") - _GREYS):
            return False  # "a monochromatic image in shades of blue"
        # Not "a man holds a black and white photo", nor "a photo of a man in black and white".
        return not any(noun < max(at, first) for noun in said.things)
    if _is_depicted(said, first):
        return False
    if tokens[first - 1].tag == "be" and tokens[first].word in ("cloudy", "foggy", "sunny"):
        return not said.words.isdisjoint(("sky", "day", "weather", "it", "scene", "skies"))
    return True


def _is_depicted(said: Statement, first: int) -> bool:
    """As in "a poster of a city at night", which may hang anywhere."""
    return any(
        said.tokens[at].head in words("depictions") and said.tokens[at + 1].word in _DEPICTS
        for at in said.things
        if at < first
    )
