"""What a caption says of its things and of the whole picture, and what only looks like it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capcheck.claims.parsing import parse_caption
from capcheck.claims.repair.caption import Mention, repair

# Under each kind, a caption and its concepts of that kind.
CASES = {
    "position": """
        A kite in the upper right corner. | kite at the top; kite on the right
        To the right, a dog sleeps. | dog on the right
        On the left side of the image stands a tall lamp. | lamp on the left
        On the left is a lamp, and on the right is a sofa. | lamp on the left; sofa on the right
        The left of the frame is taken up by a barn. | barn on the left
        A dog occupies the right half of the frame. | dog on the right
        A fence runs at the bottom of the picture. | fence at the bottom
        A man in a red shirt stands on the far left. | man on the left
        A fork lies on the table on the **left**. | fork on the left
        A vase is centred in the frame. | vase in the centre
        - **Left side:** A car is parked. | car on the left
        A woman smiles. She is on the right. | woman on the right
        She raises her left hand and turns left. |
        A cup was left on top of the table in the middle of the road. |
        To his left, a dog sleeps on the left side of the bed. |
        A cup is to the left of the laptop. |
        A giraffe looks to the left. |
        A boy kicks a ball to the right. |
        A tower with a clock at the top. |
        A cup on the top shelf. |
        On the right, partly out of focus, stands a man. | man on the right
        In the foreground on the left, a dog lies down. | dog on the left
        The lower half shows a wheat field. | field at the bottom
        A cat sits right next to a plant. |
        She has a nose ring on the right side. |
        The jacket has a logo on the left and a zipper in the center. |
        A cake with two candles and a surfboard in the middle. |
        The plate holds rice on the left and salmon in the middle. | rice on the left
        Her hair is parted in the middle and swept to the right. |
        There is no dog on the left. |""",
    "count": """
        There are 4 cats and a single bird. | four cats; one bird
        A pair of scissors, a pair of skis and a pair of zebras. | two zebras
        A couple of cows and about ten sheep. | two or three cows; about ten sheep
        At least three people and a dozen donuts. | at least three people; twelve donuts
        Twenty-five birds over more than ten boats. | 25 birds; at least eleven boats
        There are no more than four chairs. | at most four chairs
        There are no fewer than four chairs. | at least four chairs
        There are not only two dogs but also a cat. | at least two dogs
        A kite is over two trees. | two trees
        There are well over ten people. | at least eleven people
        There are close to ten sheep. | about ten sheep
        A dog sleeps under two tables. | two tables
        Between three and five dogs run. | three to five dogs
        Two dogs play on the beach today. | two dogs
        A number of buses and some bikes. | several buses; several bikes
        People sit around two tables. | two tables
        There are five dogs. Two of them sleep. Two dogs are black. | five dogs
        Two red cars and three blue cars. | at least three cars
        A 5 year old boy by two story houses. |
        A two-story house and a three-piece suit. |
        One of the dogs sleeps on a single bed. |
        One dog sleeps while another runs. |
        Men each hold two cups. |""",
    "text": """
        A "STOP" sign and a cap with \u201cGo\u201d on it. | the words "stop"; the words "go"
        A sign says NO PARKING in red letters. | the words "no parking"
        A bus with the number 42 on the front. | the words "42"
        A player in a #12 jersey. | the words "12"
        A sign that says stop. | the words "stop"
        "Fish" is painted on the wall. | the words "fish"
        A banner reads: \u00abAle\u00bb and 'Wine'. | the words "ale"; the words "wine"
        A man says "hello" to a so-called "smart" phone. |
        There is no sign that reads "OPEN". |
        A sign that says to keep off the grass. |
        A menu lists "Tea" and "Mocha". | the words "tea"; the words "mocha"
        A digital clock reads "10:30". | the words "10:30"
        The mood is "cozy", as in Van Gogh's "Starry Night". |
        The "Mona Lisa" is displayed in a museum. |
        A woman makes a "peace" sign under an "Apple" logo. |
        A desk with a TV on it, under an LED sign. |
        A banner reads "Welcome" in Japanese. |
        The sign shows Paris. |
        A clock reads "10:10". |
        A clock reads 10:30. |""",
    "relation": """
        To the left of the laptop is a mug. | mug to the left of laptop
        A cat sitting on a desk beside a lamp. | cat on desk; cat next to lamp
        A woman sits on a bench, holding a book. | woman on bench; woman holding book
        A man in a hat riding a horse. | man riding horse
        A man eats a pizza on a couch. | man eating pizza
        A cat is perched on a shelf, next to a vase. | cat on shelf; cat next to vase
        A girl is sitting cross-legged on the floor. | girl on floor
        A painting of a mountain hangs on the wall. |
        A man talking on a phone. |
        A carriage pulled by a horse. |
        A cat that is not under a table. |""",
    "setting": """
        A black and white photo of a street at night. | black-and-white picture; scene at night
        Children play outside on a sunny day. | outdoor scene; sunny scene
        The sky is overcast. | overcast scene
        A woman walks in the rain. | rainy scene
        A man holds a black and white photo of a snowy owl. |
        The image captures a calm sunset over the ocean. | scene at sunset
        A room with a poster of a city at night. |
        A monochromatic image in shades of blue. |
        A cat at a window looks outside. |
        A lamp is on, suggesting that it is night. |""",
    "attribute": """
        A boy dressed in black. Her jacket is blue. | black clothing; blue jacket
        A man in a long-sleeved striped shirt. | long sleeved shirt; striped shirt
        The bus on the left is large and red. | red bus
        The door is open and the glass is empty. | open door; empty glass
        Her hair is long and blonde. | long hair; blonde hair
        A man wears a cream-colored sweater. | cream colored sweater
        His shirt is a bright shade of orange. | orange shirt
        The sofa is a rich burgundy color. | burgundy sofa
        The walls are painted a pale yellow. | pale yellow wall
        The fruit is an orange, and the bus is a red double-decker. |
        An open field and a bowl full of rice. |""",
    "action": """
        A young boy in a red shirt is sitting on the sand. | boy sitting
        A woman stands by a car. She is smiling. | woman standing; woman smiling
        A man, a woman and a dog are by a car. She is smiling. | woman smiling
        A man and a boy are by a car. He is smiling. |""",
}


@pytest.mark.parametrize(
    ("kind", "line"),
    [(kind, line.strip()) for kind, lines in CASES.items() for line in lines.splitlines()[1:]],
)
def test_only_what_is_asserted_is_claimed(kind, line):
    caption, _, expected = line.partition(" |")
    found = [claim.concept for claim in parse_caption(caption).claims if claim.kind == kind]
    assert "; ".join(found) == expected.strip()


def test_a_gesture_is_no_sign():
    assert [one.concept for one in parse_caption('A girl makes a "peace" sign.').claims] == ["girl"]


def test_written_words_keep_their_case_and_name_no_thing():
    claims = parse_caption("A sign reads FRESH FISH.").claims
    assert [(one.concept, one.subject, one.value) for one in claims] == [
        ("sign", None, None),
        ('the words "fresh fish"', "sign", "FRESH FISH"),
    ]


PIECES = """a the two one group of dog men sign cup is are sits holding reads says word number 7
    "GO" STOP on in to left top side image under with and that , . : ** ( ) at night sunny day
    red"""


@given(st.lists(st.sampled_from(PIECES.split()), max_size=20), st.randoms())
def test_any_text_is_parsed_and_repaired_or_given_up(pieces, chance):
    caption = " ".join(pieces)
    parsed = parse_caption(caption)
    assert all(caption[one.start : one.end] == one.text != "" for one in parsed.claims)
    said = [
        Mention(c.start, c.end, c.kind, c.concept, chance.random() < 0.4) for c in parsed.claims
    ]
    result = repair(caption, parsed.style, said)
    assert result is None or (result.caption == caption) == (not any(one.false for one in said))
