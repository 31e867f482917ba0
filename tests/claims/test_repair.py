import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capcheck.claims.parsing import parse_caption
from capcheck.claims.repair.caption import Mention, repair


def without(caption, *false):
    parsed = parse_caption(caption)
    assert set(false) <= {claim.concept for claim in parsed.claims}
    mentions = [
        Mention(c.start, c.end, c.kind, c.concept, c.concept in false) for c in parsed.claims
    ]
    result = repair(caption, parsed.style, mentions)
    return result and result.caption


# Each is the false concepts, then a caption with [what goes] and {what comes}.
CASES = [
    ("red umbrella", "A woman holds [a red]{an} umbrella."),
    ("orange bus", "[An orange]{A} bus is parked by a fence."),
    ("red bus", "A large[, red] bus is parked by a fence."),
    ("red and white bus", "A [red and white ]bus is parked by a fence."),
    ("red bus", "[Red buses]{Buses} are parked by a fence."),
    ("red bus", "A bus is parked by a fence.[ The bus is red.]"),
    ("man sitting", "A man is [sitting ]on a bench."),
    ("bottle", "A table with a cup[, a bottle] and a fork."),
    ("bottle", "A table with [a bottle, ]a cup[,] and a fork."),
    ("bottle", "A table with a cup[,]{ and} a fork[, and a bottle]."),
    ("bottle", "A table with a cup, [a bottle, ]a plate, and a fork."),
    ("bottle", "A table with a cup, a plate, {and }a fork[, and a bottle]."),
    ("sink", "A bathroom with a [sink, ]toilet and shower."),
    ("dog", "A man [and a dog are]{is} sitting on a bench."),
    ("bottle", "There [is a bottle and]{are} two cups on the table."),
    ("bottle", "A cat sleeps on a sofa[, with a bottle nearby]."),
    ("bottle", "A cat sleeps on a sofa[ next to a bottle]."),
    ("bottle", "A cat sleeps on a sofa[ next to a couple of bottles, which are green]."),
    ("bottle", "A cat sleeps on a sofa[, and a bottle is on the floor]."),
    ("bottle", "A woman on a bench[ holding a bottle in her hand]."),
    ("bottle", "The man [with a bottle ]is riding a horse."),
    ("bottle", "[Next to the bottle, there]{There} is a red cup."),
    ("bottle", "A boy eats a donut while sitting at a table[, beside a bottle]."),
    ("park", "A woman throws a frisbee[ while at the park]."),
    ("bottle", "Three sheep are standing in a row[ next to a bottle]."),
    ("hat", "A man [in a hat ]riding a horse."),
    ("chair", "A cat [on a chair ]in a kitchen."),
    ("table", "A slice of pizza[ sitting on a table]."),
    ("bottle", "A cat sleeps on a sofa.[ There is a bottle.] A lamp is on."),
    ("bottle", "A cat sleeps.[ A bottle is on the floor. It is green. It is open.] A lamp is on."),
    ("bottle", "A cat sleeps.[ There are bottles. Some are green.] Two lamps are on."),
    ("bottle", "A cat sleeps on a sofa.[ There is a bottle.]\n\nA lamp is on."),
    ("bottle", "[There is a bottle. Additionally, a]{A} cat sleeps on a sofa."),
    ("bottle", "Two men sit on a sofa[ near a bottle]. They are smiling."),
    ("dog", "A man sits on a sofa[ with two dogs. They are brown]."),
    ("bottle", "cat, [bottle, ]sofa, lamp"),
    ("bottle", "[bottle, ]cat, sofa, lamp"),
    ("bottle", "1girl, long_hair, masterpiece[, (bottle:1.2)]\n"),
    ("red scarf", "ohwx[ red scarf], sofa, lamp, cat"),
    ("golden retriever", "Two boys run.[ A golden retriever runs after them.]"),
    ("red panda", "A boy sits on a bench[ next to a red panda]."),
    ("stone lion", "A boy sits on a bench[ next to a stone lion]."),
    ("black dog", "A boy sits next to a [black ]dog."),
    ("teddy bear, lamp", "A book lies on a bed[ between a teddy bear and a lamp]."),
    ("lamp", "A book lies on a bed[ between a bear and a lamp]."),
    ("lamp", "The book [between two lamps ]is on a bed."),
    ("table", "The image shows [a table with ]a cake[ on it]."),
    ("man", "The image shows [a man sitting on ]a bench in a park[, holding a cup]."),
    ("man", "[A man riding a]{A} horse on a beach."),
    ("man", "The image shows [a man riding ]a wave[ on a surfboard]."),
    ("man", "The image shows [a man wearing a hat and a coat near ]a lake."),
    ("table", "There [is a table with]{are} two slices of bread."),
    ("chair", "The room has [a chair in the corner and ]a lamp by the door."),
    ("oven", "A room with a sink, a stove, [an oven, ]a fan, and a desk with a cloth on it."),
    ("tie", "The image shows a man in a suit[ and tie], holding a bat."),
    ("bench", "A man is sitting [on a bench ]and looking at his phone."),
    ("bag", "Many people walk along a street[, some carrying bags]."),
    ("cup", "Plates [and cups ]are on a table, and a vase is by the wall."),
    ("ball", "A dog runs on the grass[ near a ball].[ It is ready to catch the ball.]"),
    ("cup", "A woman sits on a sofa.[ She holds a cup.] She wears a hat."),
    ("cup", "A woman sits on a sofa.[ The woman holds a cup.] She wears a hat."),
    ("cup", "Two men sit on a sofa.[ One man holds a cup. He wears a hat.]"),
    ("chair", "A cat sleeps on a sofa.[ There is a chair. Another chair is red.]"),
    ("cup", "A cat sleeps on a sofa[; a cup is on the floor]."),
    ("cup", "[A cup is on the floor; a]{A} cat sleeps on a sofa."),
    ("pizza", "On the desk:\n- A mug[ and a slice of pizza]\n- A lamp"),
    ("mug", "On the desk:\n- [A mug and a]{A} lamp\n- A book"),
    ("pizza", "**Food:** A mug[ and a pizza].\n**Room:** A lamp."),
    ("pizza", "- **Desk:** [There is a pizza. ]A lamp is on.\n- A cat sleeps."),
    ("pizza", "A cat sleeps.\n\n[**Food**\n- A pizza\n\n]**Room**\n- A lamp"),
    ("pizza", "## Room\nA cat sleeps.[\n## Food\n### Hot\nThere is a pizza.]"),
    ("pizza", "A cat sleeps.\n\n[## Food\nThere is a pizza.\n\n]## Other Details\nA lamp is on."),
    ("pizza", "A cat sleeps.\n[- **Food**: a slice of pizza\n]- **Other**: a book"),
    ("pizza", "A cat sleeps.\n[- **Food**: a pizza.\n- **Taste**: It is hot.\n]- A book"),
    ("pizza", "A cat sleeps.[ On a desk:\n- A pizza]\n\nA lamp is on."),
    ("pizza", "- [**Pizza:** ]A mug[ and a pizza].\n- A cat sleeps."),
    ("giraffe", "1girl, (elephant[, giraffe]:1.1), tree"),
    ("elephant", "1girl, ([elephant, ]giraffe:1.1), tree"),
    ("elephant, giraffe", "1girl, [(elephant, giraffe:1.1), ]tree"),
    ("cat", "(([cat, ]sofa), lamp:1.2), 1girl"),
    ("hat", "1girl[, hat] ||| beach, dog"),
    ("beach", "1girl, hat ||| [beach, ]dog"),
    ("bottle", "1girl, masterpiece, a cat sleeps on a sofa[ near a bottle], lamp"),
    ("surfboard", "cat, laptop[, surfboard]. A dog lies on a rug."),
    ("cat, rug", "[cat, ]laptop, lamp ||| A dog, wet and tired, lies by a door[ on a rug]."),
    ("three dogs", "[Three dogs]{Dogs} run on a beach."),
    ("about ten cows", "There are [about ten ]cows in a field."),
    ("one owl", "There is [only one]{an} owl on a branch."),
    ("one owl", "[A single]{An} owl sits on a branch."),
    ("several cows", "[A herd of cows is]{Cows are} grazing in a field."),
    ("several people", "There [is a group of]{are} people on a beach."),
    ("three dogs", "A man walks [**three** ]dogs."),
    ("three dogs, brown dog", "A man walks [three brown ]dogs."),
    ("dog on the left", "A dog sleeps on a rug[ on the left side of the image]."),
    ("dog on the left", "[To the left, a]{A} dog sleeps on a rug."),
    ("lamp on the left", "[On the left stands]{There is} a tall lamp."),
    ("barn on the left", "[The left of the frame is taken up by]{There is} a red barn."),
    ("man on the right", "The man [on the right ]holds a cup."),
    ("kite at the top", "A red kite is [located in the upper right corner]{visible}."),
    ("kite on the left", "A red kite can be seen[ on the **left**]."),
    ("dog on the right", "A brown dog [occupies the right half of the frame]{is visible}."),
    ("bicycle on the left", "A bicycle[, on the left,] leans on a wall."),
    ("car on the left", "- [**Left:** ]A red car is parked."),
    ("lamp", "A room with a cup[ and a lamp on the left]."),
    ('the words "open"', 'A door with a sign[ that reads "OPEN"].'),
    ('the words "open"', 'A sign [that reads "OPEN" ]hangs on a door.'),
    ('the words "stop"', 'A red ["STOP" ]sign by a road.'),
    ('the words "open"', 'A red sign [reads "OPEN."]{is visible.}'),
    ('the words "joe"', 'A man wears a cap[ with the word "Joe" written on it in white letters].'),
    ('the words "no parking"', "A car is next to a sign[ saying NO PARKING]."),
    ('the words "42"', "A red bus[ with the number 42 on the front]."),
    ('the words "ale"', 'A sign reads ["ALE" and ]"WINE".'),
    ("cat under table", "A cat [under]{and} a table."),
    ("cat under table", "A black cat sleeps[ under a table]."),
    ("cup to the left of laptop", "The cup [is to the left of]{and} the laptop{ are visible}."),
    ("man holding umbrella", "A man [holding]{and} an umbrella."),
    ("woman holding book", "A woman sits on a bench[, holding a book]."),
    ("dog behind man", "[Behind the man, a]{A} brown dog sleeps."),
    ("dog, dog on bench", "A man [and a dog are]{is} sitting on a bench."),
    ("scene at night", "A bus on a street[ at night]."),
    ("sunny scene", "A dog runs on a beach[ on a sunny day]."),
    ("outdoor scene", "Two boys play[ outdoors] with a ball."),
    ("black-and-white picture", "A [black and white ]photo of a dog."),
    ("snowy scene", "A dog on a [snowy ]hill."),
    ("scene at sunset", "A boat floats by.[ The image captures a calm sunset over the sea.]"),
    ("two children", "Four adults and [two]{some} children pose for a photo."),
    ("cat on the left", "A room with a cat[ on the left]{,} and a dog on the right."),
    ("man on the right", "[On the right, partly out of focus, stands]{There is} a tall man."),
    ("dog on the left", "In the foreground[ on the left], a dog lies on a rug."),
    ('the words "tea"', 'A menu lists "Ale"[,]{ and} "Wine"[ and "Tea"].'),
    ("horse standing", "A horse [stands]{is} in a field."),
    ("cat sitting", "A cat is[ sitting] right next to a plant."),
    ("black clothing", "A man [dressed in black ]rides a horse."),
    ("open door", "A cat sits by [an open]{a} door."),
]


@pytest.mark.parametrize(("false", "marked"), CASES)
def test_the_smallest_cut_is_made(false, marked):
    before = re.sub(r"\{.*?\}|[\[\]]", "", marked)
    after = re.sub(r"(?s)\[.*?\]|[{}]", "", marked)
    assert without(before, *false.split(", ")) == after


@pytest.mark.parametrize(
    ("false", "caption"),
    [
        ("cat", "A cat sleeps on a sofa."),
        ("bottle", "A man is holding a bottle."),
        ("table", "A cake is placed on a table."),
        ("table", "A woman puts a cake on a table."),
        ("dog", "A man and a dog are playing together in a park."),
        ("dog", "A man and a dog walk down a street."),
        ("horse", "A cat is sitting between a horse and a cow."),
        ("man", "A man holds a kite. He is in a park."),
        ("man", "A man holds a kite. The park is full of trees and a"),
        ("bed", "A bed holds ohwx dog. A lamp is on the table."),
    ],
)
def test_a_row_is_given_up_before_its_text_is_broken(false, caption):
    assert without(caption, false) is None


def test_what_only_looks_like_a_list_is_not_joined_into_a_new_claim():
    assert without("A man riding a horse and a dog running in a field.", "horse") is None


def test_a_stored_claim_that_spans_two_tags_is_not_left_in():
    mentions = [Mention(0, 3, "tag", "cat", False), Mention(5, 14, "attribute", "red hat", True)]
    assert repair("cat, red, blue hat", "tags", mentions) is None


def test_several_cuts_in_one_sentence():
    caption = "An orange cat on a table with a cup, a bottle and a fork, next to a lamp."
    assert (
        without(caption, "orange cat", "bottle", "lamp")
        == "A cat on a table with a cup and a fork."
    )


PIECES = (
    "a,an,the,red,orange,cat,bottle,men,and,with,on,of,is,are,sitting,holding,it,(,),\",'s,.,\n"
)


@given(st.lists(st.sampled_from([*PIECES.split(","), ","]), max_size=25), st.randoms())
def test_any_text_loses_its_false_words_or_is_given_up(pieces, chance):
    caption = " ".join(pieces)
    if objects := [c for c in parse_caption(caption).claims if c.kind == "object"]:
        false = chance.choice(objects)
        repaired = without(caption, false.concept) or ""
        head = false.text.split()[-1]
        assert repaired.count(head) < caption.count(head)


def test_real_captions_keep_most_of_their_words(shared):
    lines = (shared / "coco/generated/llava.jsonl").read_text().splitlines()[:150]
    chance, before, after = random.Random(0), 0, 0
    for caption in (json.loads(line)["caption"] for line in lines):
        objects = [c.concept for c in parse_caption(caption).claims if c.kind == "object"]
        false = chance.choice(objects)
        repaired = without(caption, false) or ""
        assert not re.search(r"\b(a|an|the|and|of|with|is|are) ?[.,]|,[,.]| [,.]", repaired)
        before, after = before + len(caption.split()), after + len(repaired.split())
    assert after > 0.6 * before
