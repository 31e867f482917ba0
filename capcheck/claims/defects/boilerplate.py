"""One caption on many unrelated images."""

from collections.abc import Collection, Sequence

import polars as pl

from capcheck.claims.defects.text import names_a_thing
from capcheck.claims.lexicon import is_english, is_name, words

# Five different images that a caption does not fit are more than a slip.
FEWEST_IMAGES = 5
# A caption that only names a training set's subject is short, as "a photo of sks dog".
LONGEST_TRIGGER = 8
_FITS = pl.col("fits").cast(pl.Boolean)
_KEY = (
    pl.col("caption")
    .cast(pl.String)
    .str.to_lowercase()
    .str.replace_all(r"\W+", " ")
    .str.strip_chars()
)


def find_boilerplate(rows: pl.DataFrame, ignore: Collection[str] = ()) -> list[str]:
    """The captions that are boilerplate, in a plain spelling.

    `rows` has `caption`; `group`, which near-duplicate images share; and `fits`, whether the
    caption fits its image, or null if that is not known. A caption is boilerplate if it does not
    fit most of its images. `ignore` holds the user's trigger words.
    """
    keyed = rows.select("group", fits=_FITS, key=_KEY)
    shared = (
        keyed.filter(pl.col("fits").is_not_null(), pl.col("key") != "")
        .group_by("key", "group")
        .agg(misfit=~pl.col("fits").any())
        .group_by("key")
        .agg(misfits=pl.col("misfit").sum(), images=pl.len())
        .filter(pl.col("misfits") >= FEWEST_IMAGES, 2 * pl.col("misfits") > pl.col("images"))
    )
    return [caption for caption in shared["key"] if not _is_trigger(caption, ignore)]


def is_boilerplate(rows: pl.DataFrame, found: Sequence[str]) -> pl.Series:
    """For each row, from its `caption` and `fits`."""
    # "A dog on a beach" is still true of the dogs among its images. "Nice photo" is true of none.
    vacuous = [caption for caption in found if not names_a_thing(caption)]
    is_false = _KEY.is_in(found) & ~_FITS.fill_null(False)
    return rows.select(boilerplate=(is_false | _KEY.is_in(vacuous)).fill_null(False)).to_series()


def _is_trigger(caption: str, ignore: Collection[str]) -> bool:
    """An encoder cannot know an invented word, so such a caption fits no image."""
    spaced = f" {caption.replace('_', ' ')} "
    terms = {" ".join(term.lower().replace("_", " ").replace("-", " ").split()) for term in ignore}
    if any(f" {term} " in spaced for term in terms | words("subject words")):
        return True
    parts = caption.split()
    invented = [
        part
        for part in parts
        if len(part) > 2
        and part.isascii()
        and not (part.isdigit() or is_english(part) or is_name(part))
    ]
    return len(parts) <= LONGEST_TRIGGER and len(invented) in (1, 2)
