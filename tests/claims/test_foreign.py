import pytest

from capcheck.claims.defects import inspect
from capcheck.claims.foreign.detection import LANGUAGES, language_of
from capcheck.claims.foreign.language import NO_THING
from capcheck.claims.lexicon import is_english
from capcheck.claims.parsing import parse_caption
from capcheck.claims.repair.caption import Mention, repair


def concepts(caption, ignore=()):
    claims = parse_caption(caption, frozenset(ignore)).claims
    assert all(caption[claim.start : claim.end] == claim.text for claim in claims)
    return ", ".join(claim.concept for claim in claims if claim.kind == "object")


NAMED = {
    "un perro": "dog",
    "Ein Hund": "dog",
    "un chat noir": "cat",
    "une table": "table",
    "También hay un hombre.": "man",
    "A la izquierda hay un pan.": "bread",
    "Gato durmiendo": "cat",
    "Hund im Park": "dog, park",
    "一只狗": "dog",
    "perro, gato, sofá": "dog, cat, couch",
    "Dos ratones y tres lápices junto a unos camiones.": "mouse, pencil, truck",
    "Una niña con dos osos de peluche come un perro caliente.": "girl, teddy bear, hot dog",
    "UN AUTOBUS EN LA CALLE": "bus, street",
    "Un grupo de ovejas cerca de una parada de autobús.": "sheep, bus stop",
    "Un plato con manzanas y naranjas.": "plate, apple, orange",
    "Una naranja sobre una mesa.": "orange, table",
    "Una vela sobre la mesa.": "candle, table",
    "Un barco con una vela blanca en el mar.": "boat, sail, ocean",
    "Des chevaux et des oiseaux près de l\u2019eau.": "horse, bird, water",
    "Des pommes de terre à côté d'un ours en peluche.": "potato, teddy bear",
    "Un homme à vélo devant une porte.": "man, bicycle, door",
    "Un ve\u0301lo rouge dans la rue.": "bicycle, street",
    "Zwei Männer mit Hunden sitzen auf einer Bank am Holztisch.": "man, dog, bench, table",
    "Eine Herde Kühe steht auf dem Boden.": "cow, ground",
    "Eine Tennisspielerin mit Handschuhen vor dem Wasserhahn.": "tennis player, glove, faucet",
    "zwei katzen liegen auf dem sofa": "cat, couch",
    "Der junge Mann hält einen Ball.": "man, ball",
    "一个男人在马路上吃热狗。": "man, road, hot dog",
    "一隻貓坐在腳踏車旁邊，看著滑鼠。": "cat, bicycle, computer mouse",  # noqa: RUF001
    "两只狗站在长椅上": "dog, bench",
    "Un perro en la playa. Eine Katze schläft auf dem Sofa. 桌子上有一个苹果。": (
        "dog, beach, cat, couch, table, apple"
    ),
    "Un perro corre por la playa. There is a boat in the water.": "dog, beach, boat, water",
}
NOT_NAMED = {
    "Un gato naranja sobre una manta rosa.": "cat, blanket",
    "Una mujer cocina cerca de la ventana.": "woman, window",
    "Un hombre sin sombrero ni corbata monta a caballo.": "man, horse",
    "No hay perros, gatos ni pájaros, pero hay una vaca.": "cow",
    "Un coche en la calle; el conductor no se ve.": "car, street",
    "Una nube con forma de elefante.": "cloud",
    "Un pastel con forma de corazón y un gato.": "cake, cat",
    "Un niño mira la cámara, a la altura de los ojos del espectador.": "boy",
    "这个厨房给人一种温馨的感觉": "kitchen",
    "Die Decke ist weiß.": "",
    "Un niño con un camión de juguete.": "boy",
    "Una mujer espera el autobús en la acera.": "woman, sidewalk",
    "Un hombre con un perro o un lobo.": "man",
    'Un cartel con la frase "el gato negro".': "sign",
    "Una tienda en la plaza de León.": "shop, town square",
    "Une femme lit et porte une robe orange.": "woman, dress",
    "Un homme est en train de manger sur une table en verre.": "man, table",
    "Il n'y a pas de chien ni de chat dans cette image.": "",
    "Un rocher qui ressemble à un ours.": "rock",
    "Il n'y a personne sur le banc.": "",
    "Ein Tisch, aber kein Stuhl und keine Lampe.": "table",
    "Ein Bus steht dort, der Fahrer ist nicht zu sehen.": "bus",
    "Ein Kind mit einem Spielzeugauto und einem Schriftzug.": "child",
    "Die Vögel fliegen über eine Wolke, die wie ein Hund aussieht.": "bird, cloud",
    "Zwei Kinder spielen Fußball ohne Schuhe.": "child",
    "Ist das eine Katze?": "",
    "桌子上没有猫，只有一本书。": "table, book",  # noqa: RUF001
    "一朵云像一只兔子": "cloud",
    "女人马上要去蛋糕店": "woman",
    "一个男人在等公交车": "man",
    "牌子上写着「小心有狗」": "sign",
}


@pytest.mark.parametrize("cases", [NAMED, NOT_NAMED], ids=["named", "not named"])
def test_things_become_english_concepts(cases):
    assert {caption: concepts(caption) for caption in cases} == cases


def test_an_ignored_term_is_no_claim():
    assert concepts("Un perro y un gato en la playa.", ["gato"]) == "dog, beach"
    assert concepts("一只狗和一只猫在沙滩上", ["猫"]) == "dog, beach"


@pytest.mark.parametrize(
    "caption",
    [
        "Un gatto dorme su un tavolo vicino a un vaso con del burro.",
        "Um gato sem coleira dorme em uma cama.",
        "um gato na mesa",
        "Un gat dorm sobre una taula de la cuina.",
        "Een kat ligt op de bank naast een lamp.",
        "犬が公園で走っている。",
    ],
)
def test_a_neighbouring_language_is_not_read(caption):
    assert concepts(caption) == ""


@pytest.mark.parametrize(
    "caption",
    ["chili con carne", "die cast car", "LA street", "hot dog", "pizza", "Hut in forest", "taco"],
)
def test_short_english_stays_english(caption):
    assert language_of(caption) is None


def test_a_caption_that_opens_in_another_language_is_not_broken():
    for opening in ("Un perro negro corre por la playa con su dueño.", "一只狗在沙滩上奔跑。"):
        assert not inspect(f"{opening} There is a small boat in the water.").defects


def test_every_concept_is_plain_english():
    named = {sense.concept for one in LANGUAGES for found in one.terms.values() for sense in found}
    assert len(named) > 900
    strange = {word for name in named - {NO_THING} for word in name.split() if not is_english(word)}
    assert not strange


CUTS = [
    ("Una mesa con un plato, un vaso y un libro.", "book", "Una mesa con un plato y un vaso."),
    ("Una mesa con un plato, un vaso y un libro.", "glass", "Una mesa con un plato y un libro."),
    ("Una mesa con un plato, un vaso y un libro.", "plate", "Una mesa con un vaso y un libro."),
    ("Un hombre con un perro y un gato negro.", "cat", "Un hombre con un perro."),
    ("Un perro y un gato duermen en el sofá.", "cat", None),
    ("Un perro y un gato duermen en el sofá.", "dog", None),
    ("Un niño entre un perro y un gato.", "cat", None),
    ("Un gato sobre una silla y un perro.", "chair", None),
    ("Un hombre con un plato y un gato en el suelo.", "cat", None),
    ("Un niño corre feliz. Hay un perro. Es negro.", "dog", "Un niño corre feliz."),
    ("Il y a un chien. Il y a un banc dans le parc.", "dog", "Il y a un banc dans le parc."),
    ("Une table avec une tasse et un livre.", "cup", "Une table avec un livre."),
    ("Ein Tisch mit einem Apfel und einer Banane.", "apple", "Ein Tisch mit einer Banane."),
    ("Ein Mann mit einem Hut und eine Frau.", "hat", None),
    ("Auf dem Tisch liegen ein Apfel und eine Banane.", "banana", None),
    ("桌子上有一个苹果和一本书。", "book", "桌子上有一个苹果。"),
    ("桌子上有苹果、香蕉和蛋糕。", "apple", "桌子上有香蕉和蛋糕。"),
    ("一个男人在街道上走，旁边有一只狗。", "dog", "一个男人在街道上走。"),  # noqa: RUF001
    ("一个男人在街道上走。一只狗在跑。它很开心。", "dog", "一个男人在街道上走。"),
    ("桌上摆放着水果、杯子和蛋糕。", "fruit", "桌上摆放着杯子和蛋糕。"),
    ("perro, gato, sofá, lámpara", "cat", "perro, sofá, lámpara"),
]


@pytest.mark.parametrize(("caption", "false", "expected"), CUTS)
def test_a_cut_leaves_sound_text_or_nothing(caption, false, expected):
    parsed = parse_caption(caption)
    mentions = [
        Mention(c.start, c.end, c.kind, c.concept, c.concept == false) for c in parsed.claims
    ]
    assert any(one.false for one in mentions)
    repaired = repair(caption, parsed.style, mentions)
    assert (repaired and repaired.caption) == expected
