import json
import subprocess
import sys
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capcheck.claims.lexicon import corpus_table
from capcheck.claims.parsing import parse_caption


def concepts(caption, kind="object", ignore=()):
    claims = parse_caption(caption, frozenset(ignore)).claims
    return ", ".join(claim.concept for claim in claims if claim.kind == kind)


def sentences(caption):
    return [caption[start:end] for start, end in parse_caption(caption).sentences]


def test_a_sentence_gives_objects_attributes_and_actions_with_their_spans():
    parsed = parse_caption("Two small brown dogs are sleeping under the dining table.")
    assert parsed.style == "prose"
    assert [(c.kind, c.text, c.concept, c.subject) for c in parsed.claims] == [
        ("count", "Two", "two dogs", "dog"),
        ("object", "small brown dogs", "dog", None),
        ("attribute", "brown", "brown dog", "dog"),
        ("action", "sleeping", "dog sleeping", "dog"),
        ("relation", "under", "dog under dining table", "dog"),
        ("object", "dining table", "dining table", None),
    ]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A cup, a fork, and two knives.", "cup, fork, knife"),
        ("People and men with scissors and jeans", "person, man, scissors, jeans"),
        ("Three hot dogs beside a teddy bear", "hot dog, teddy bear"),
        ("Potted plants and wine glasses by a kitchen sink", "potted plant, wine glass, sink"),
        ("A woman in glasses lifts two glasses", "woman, glasses, glass"),
        ("A surf board leans on a fruit stand", "surfboard, fruit stand"),
        ("A stuffed giraffe and a toy truck", "stuffed giraffe, toy truck"),
        ("A group of sheep near a body of water", "sheep, water"),
        ("A slice of cake and some pizza slices", "cake, pizza"),
        ("A bottle of wine and a bowl of oranges", "bottle, bowl, orange"),
        ("A tidy kitchen area", "kitchen"),
        ("The clock has black hands and a white face.", "clock"),
        ("The doll has black hands and a white face.", "doll, hand, face"),
        ("An astrolabe, a toadstool and a swordfish.", "astrolabe, toadstool, swordfish"),
        ("A dog chases another dog.", "dog, dog"),
        ("There appears to be a dog.", "dog"),
        ("Several visitors watch.", "visitor"),
        ("Onlookers gather near two commuters.", "onlooker, commuter"),
        ("A framed photo hangs over a bed", "photo, bed"),
        ("A MAN RIDES A HORSE PAST A STOP SIGN IN LONDON", "man, horse, stop sign"),
        ("A Man Rides A Horse On The Beach", "man, horse, beach"),
    ],
)
def test_things_are_found_and_named(caption, expected):
    assert concepts(caption) == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A van parked by a wall", "van, wall"),
        ("A girl watches birds", "girl, bird"),
        ("The room features mirrors and sinks on a wall.", "room, mirror, sink, wall"),
        ("A boy stands and watches the boats.", "boy, boat"),
        ("Two bears and three ducks", "bear, duck"),
        ("Several watches in a drawer", "watch, drawer"),
        ("Two women ski down a hill", "woman, hill"),
        ("A man painting a fence near a building", "man, fence, building"),
        ("A bench in a dog park", "bench, park"),
        ("A box of dog treats", "box"),
        ("An umpire behind the plate sees a boy try to hit a ball.", "umpire, home plate, boy"),
        ("A chef plates a steak.", "chef, steak"),
        ("A tower draws the viewer's eye.", "tower"),
        ("A van with the words hot pizza on it", "van"),
        ("An orange cat sniffs an orange.", "cat, orange"),
        ("The man can lift a can.", "man, can"),
        ("Children playing baseball in natural light", "child"),
        ("A boy takes a swing and smiles at the camera", "boy"),
        ("A mirror in a men's bathroom", "mirror, bathroom"),
    ],
)
def test_words_are_read_in_context(caption, expected):
    assert concepts(caption) == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("There are no dogs, cats or birds on the beach.", "beach"),
        ("A man without a hat holds a cup.", "man, cup"),
        ("The dog isn't wearing a collar, but a cat is.", "dog, cat"),
        ("A man holds a cup and the driver is not visible.", "man, cup"),
        ("No vehicles are on the road, such as cars.", "road"),
        ("The image features a close-up of a bee on the left side of the foreground.", "bee"),
        ("A lively atmosphere of nostalgia, with various items and activities all day.", ""),
        ("A woman on a pier, perhaps on holiday with her dog.", "woman, pier"),
        ("A person, likely a chef, stands at a stove.", "person, stove"),
        ("A wet floor, suggesting that a pipe burst.", "floor"),
        ("A cat crouches as if a mouse were near.", "cat"),
        ("A fox may be hiding in the grass.", ""),
        ("A man waiting for a bus on a bench", "man, bench"),
        ("A girl is ready to catch a ball.", "girl"),
        ("A cake shaped like a train sits on a tray.", "cake, tray"),
        ("A heart shaped box", "box"),
        ("A table with a cup or a bowl.", "table"),
        ("Is there a dog?", ""),
        ('A sign that reads "Fresh Fish. Hot Pizza" on a wall.', "sign, wall"),
        ("Maria rides a horse along Baker Street.", "horse"),
        ("A dog kennle by a fence", "fence"),
        ("A boy is on a court. He holds a hat and a baseball", "boy, court, hat"),
    ],
)
def test_what_is_not_asserted_to_be_visible_is_no_claim(caption, expected):
    assert concepts(caption) == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A big shiny red bus", "red bus"),
        ("The bus is red and the driver is not visible.", "red bus"),
        ("A black and white photo of a black and white cat", "black and white cat"),
        ("A dark blue striped shirt", "dark blue shirt, striped shirt"),
        ("A glass door and a wooden chair", "glass door, wooden chair"),
        ("The cup on the table is green.", "green cup"),
        ("The bus is not red.", ""),
        ("A red or blue bus", ""),
        ("A white man with a red haired doll", ""),
        ("Orange juice and green beans", ""),
    ],
)
def test_attributes(caption, expected):
    assert concepts(caption, "attribute") == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A cat lies on a rug", "cat lying"),
        ("The image shows a group of people standing in a field.", "person standing"),
        ("A vase sitting on a shelf", ""),
        ("A man walking a dog", ""),
        ("A man with a dog sitting on a bench", ""),
        ("The dog is not sleeping.", ""),
        ("A young boy in a red shirt is sitting on the sand.", "boy sitting"),
        ("A woman, wearing a hat and boots, stands by a door.", "woman standing"),
        ("A man with a dog is quietly sitting on a bench.", "man sitting"),
        ("A girl in a blue coat skiing down a hill", "girl skiing"),
        ("A man in a kitchen with a cake sitting on a table", ""),
        ("A boy in a red shirt is not sitting.", ""),
    ],
)
def test_actions(caption, expected):
    assert concepts(caption, "action") == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A shallow depth of field sets a cow apart from the field.", "cow, field"),
        ("A building with five floors and a tiled floor", "building, floor"),
        ("Her hair falls in soft waves.", "hair"),
        ("A surfer with wet hair rides the waves.", "surfer, hair, wave"),
        ("The horse has a glossy coat.", "horse"),
        ("A dog wearing a coat", "dog, coat"),
        ("A ribbon of road, pools of light and a pool of water", "road, pool, water"),
        ("A wall in tones of olive and cream", "wall"),
        ("A cat in an olive green hat eats olives and cream.", "cat, hat, olive, cream"),
        ("A cat on the arm of a sofa licks the arm of a boy.", "cat, sofa, arm, boy"),
        ("Two men walk arm in arm.", "man"),
        ("A bird's-eye view of a beach, taken with a drone.", "beach"),
        ("The camera is low. The sun is out of frame.", ""),
        ("A man has a camera. The camera is old.", "man, camera, camera"),
        ("A gate invites visitors.", "gate"),
    ],
)
def test_a_word_in_another_sense_is_no_claim(caption, expected):
    assert concepts(caption) == expected


@pytest.mark.parametrize(
    "label",
    [
        "**Vegetation**\n",
        "- **Sky:** ",
        "1. **Water**: ",
        "## People\n",
        "Animals: ",
        "**Other Plants:** ",
    ],
)
def test_a_label_is_no_claim(label):
    caption = f"{label}A boy sits by a **tree**."
    assert (concepts(caption), concepts(caption, "action")) == ("boy, tree", "boy sitting")


def test_a_title_makes_claims():
    assert concepts("# A dog on a beach\nIt is sunny.") == "dog, beach"


@pytest.mark.parametrize(
    "layout", ["{tags}\n{prose}", "{tags} ||| {prose}", "{tags}. {prose}", "{prose}\n{tags}"]
)
def test_tags_and_prose_in_one_caption_are_both_read(layout):
    tags, prose = "cat, laptop, no humans, surfboard", "A dog, wet and tired, lies on a rug."
    caption = layout.format(tags=tags, prose=prose)
    assert (concepts(caption, "tag"), concepts(caption)) == ("cat, laptop, surfboard", "dog, rug")
    assert_well_formed(caption.replace("|||", "\n"))


def test_groups_of_tags_are_all_read():
    assert concepts("1girl, hat ||| beach, dog ||| best quality", "tag") == "girl, hat, beach, dog"


def test_a_foreign_tail_leaves_the_english_claims():
    assert (
        concepts("A dog sleeps under the table. " + "犬が草の上を走っている。" * 9) == "dog, table"
    )


def test_subject_words_and_ignored_terms_stay_out_of_claims():
    assert concepts("a photo of ohwx woman on a bench with sks teddy bear") == "bench"
    assert concepts("M4rk man rides a red bus.", ignore=["m4rk", "red"]) == "bus"
    caption = "A Teddy_Bear, two cats and a catfish lie on the rug."
    assert concepts(caption, ignore=["teddy bear", "CAT", " "]) == "catfish, rug"


def test_sentences_keep_their_punctuation():
    caption = ' Dr. Lee holds a 2.5 m pole.  It says "Stop. Go" in red!\n\nA dog\nsleeps '
    assert sentences(caption) == [
        "Dr. Lee holds a 2.5 m pole.",
        'It says "Stop. Go" in red!',
        "A dog\nsleeps",
    ]


def test_each_checkable_tag_is_a_claim():
    caption = (
        "ohwx, 1girl, masterpiece, best quality, long_hair, (smile:1.2), <lora:x:0.8>, score_9, "
        "sks dog, no humans, red scarf"
    )
    parsed = parse_caption(caption, frozenset({"red_scarf"}))
    assert parsed.style == "tags"
    assert [(claim.text, claim.concept, claim.kind) for claim in parsed.claims] == [
        ("1girl", "girl", "tag"),
        ("long_hair", "long hair", "tag"),
        ("smile", "smile", "tag"),
    ]
    assert parsed.sentences == tuple((claim.start, claim.end) for claim in parsed.claims)


def test_a_phrase_among_tags_is_read_as_prose():
    caption = "photo of a cat, masterpiece, 8k, cute, garden"
    assert sentences(caption) == ["photo of a cat", "garden"]
    assert (concepts(caption), concepts(caption, "tag")) == ("cat", "garden")


@pytest.mark.parametrize(
    ("caption", "style"),
    [
        ("beach, palm tree, blue sky", "tags"),
        ("1girl", "tags"),
        ("A dog, a cat, a bird", "prose"),
        ("apples, pears, and plums", "prose"),
        ("Big, fluffy dog", "prose"),
        ("Smiling, a woman waves", "prose"),
        ("dog", "prose"),
        ("ohwx man", "subject"),
        ("a photo of ohwx", "subject"),
        ("(sks dog:1.2), <lora:x:0.8>, best_quality, 8k", "subject"),
        ("a photo of ohwx man", "prose"),
        ("ohwx, beach", "tags"),
        ("Los Angeles skyline", "prose"),
        ("Museo del Prado in Madrid", "prose"),
        ("Ludwig van Beethoven", "prose"),
        ("Situs inversus.", "report"),
        ("pasta, pesto, mozzarella, prosciutto", "tags"),
        ("idrante rosso in mezzo all'erba", "foreign"),
        ("Seekor kucing tidur di atas meja", "foreign"),
        ("chicken tikka masala", "prose"),
        ("A doctor looks at a radiograph on a monitor.", "prose"),
        ("Un chat noir dort sur le canapé.", "foreign"),
        ("Ein Hund läuft über die Wiese", "foreign"),
        ("Dos perros juegan en la playa", "foreign"),
        ("Собака бежит по траве", "foreign"),
        ("猫", "foreign"),
        ("一只狗在草地上奔跑。", "foreign"),
        ("No pneumothorax.", "report"),
        ("The lungs are clear. Heart size is normal.", "report"),
    ],
)
def test_styles(caption, style):
    assert parse_caption(caption).style == style


def test_a_caption_in_a_language_with_no_lists_has_sentences_and_no_claims():
    caption = "De bus staat op de straat. Een man wacht bij de halte."
    assert sentences(caption) == ["De bus staat op de straat.", "Een man wacht bij de halte."]
    assert not parse_caption(caption).claims


def assert_well_formed(caption, ignore=frozenset()):
    parsed = parse_caption(caption, ignore)
    previous = 0
    for start, end in parsed.sentences:
        assert previous <= start < end <= len(caption)
        assert caption[start:end] == caption[start:end].strip()
        previous = end
    for claim in parsed.claims:
        assert claim.text and claim.text == caption[claim.start : claim.end]
        assert claim.concept and claim.concept == claim.concept.strip()
        assert claim.concept == claim.concept.lower() or claim.kind == "setting"
        assert any(start <= claim.start and claim.end <= end for start, end in parsed.sentences)
    if parsed.style in ("prose", "foreign"):
        kept = "".join(caption[start:end] for start, end in parsed.sentences)
        assert "".join(kept.split()) == "".join(caption.split())


WORDS = "a the no not dog Dogs hot red and or is of to sitting glass made who 's 1girl long_hair"
MARKS = 'left effusion FINDINGS: HISTORY: İ ß , , . ... " ( :1.2) < > - \n \ud800'
PIECES = st.sampled_from(f"{WORDS} {MARKS}".split(" "))


@given(st.text(), st.frozensets(st.text(max_size=3), max_size=2))
def test_spans_hold_on_any_text(caption, ignore):
    assert_well_formed(caption, ignore)


@given(st.lists(st.lists(PIECES | st.text(max_size=2), max_size=12), min_size=20, max_size=20))
def test_spans_hold_on_jumbled_captions(captions):
    for pieces in captions:
        assert_well_formed(" ".join(pieces))
        assert_well_formed("".join(pieces))


@pytest.mark.parametrize("piece", ["a", " ", ".", '"', "a-", "red ", "dog, ", "no effusion "])
def test_long_repetitive_text_is_parsed(piece):
    assert_well_formed(piece * 2000 + "dog")


def test_real_captions_are_prose_with_claims(shared):
    lines = (shared / "coco/generated/llava.jsonl").read_text().splitlines()[:100]
    for caption in (json.loads(line)["caption"] for line in lines):
        assert_well_formed(caption)
        assert parse_caption(caption).style == "prose"
        assert concepts(caption)


def test_the_vocabulary_has_two_sections_and_no_repeats():
    lines = files("capcheck.claims").joinpath("vocabulary.txt").read_text().splitlines()
    assert [line for line in lines if line.startswith("#")] == ["# things", "# scenes"]
    assert len(set(lines)) == len(lines)
    assert all(line and line == line.lower().strip() for line in lines)


def test_textblobs_tables_are_read_as_it_reads_them():
    from textblob import en

    assert corpus_table("lexicon") == dict(en.lexicon.items())
    assert corpus_table("spelling") == {word: str(count) for word, count in en.spelling.items()}


def test_libraries_are_loaded_only_when_they_are_needed():
    code = (
        "import sys; from capcheck.claims.parsing import parse_caption;"
        "assert not {'nltk', 'textblob', 'py3langid'} & set(sys.modules);"
        "parse_caption('A dog sleeps on a rug.');"
        "assert not {'nltk', 'py3langid', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
