"""One entry of a tag list: "long_hair"."""

from capcheck.claims.kinds.base import Kind


class Tag(Kind):
    name = "tag"
    is_thing = True
    statement = "This tag fits the image"
