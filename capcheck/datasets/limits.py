"""The sizes past which a row or a file is refused. docs/inputs.md lists them."""

# About 320 MB once decoded, and above all but medium-format cameras.
MAX_PIXELS = 80_000_000
# Encoders scale the shorter side to a fixed length, so a sliver would grow without bound.
MAX_ASPECT_RATIO = 200
MAX_IMAGE_BYTES = 256 * 2**20
# Several times the longest captions that dense captioners write.
MAX_CAPTION_CHARACTERS = 20_000
# One line, JSON value or caption file. It leaves room for embeddings beside the caption.
MAX_ROW_CHARACTERS = 16 * 2**20
MAX_PATH_CHARACTERS = 4096
# Of JSON values and of folders, well inside Python's own recursion limit.
MAX_NESTING = 64
