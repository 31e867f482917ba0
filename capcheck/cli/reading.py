"""The options that say how to read a dataset, shared by the commands that take DATA."""

import click

from capcheck.cli.options import together

# A command gets them as keyword arguments that are named as the fields of `ReadOptions`.
column_options = together(
    click.option(
        "--images",
        metavar="DIR",
        help="Folder that image paths start from, when they are not found from the table.",
    ),
    click.option(
        "--image-column", metavar="NAME", help="Column of the images, or their extension in a tar."
    ),
    click.option(
        "--caption-column",
        multiple=True,
        metavar="NAME",
        help="Column of the captions, such as meta.text. For tars and sidecars: txt or json.FIELD. "
        "Repeat it to compare columns.",
    ),
)
_audit_columns = together(
    click.option("--reference-column", metavar="NAME", help="Column of trusted captions."),
    click.option("--id-column", metavar="NAME", help="Column of your own ids for the rows."),
    click.option(
        "--group-by",
        multiple=True,
        metavar="NAME",
        help="Give figures for each value of this column, or each folder or shard. Repeatable.",
    ),
)
selection_options = together(
    click.option(
        "--encoding",
        metavar="NAME",
        help="Encoding of the text files, such as cp1250. [default: found from each file]",
    ),
    click.option(
        "--limit", type=click.IntRange(min=1), metavar="N", help="Read only the first N rows."
    ),
    click.option(
        "--sample",
        type=click.IntRange(min=1),
        metavar="N",
        help="Read N rows drawn at random from all files, by --seed.",
    ),
)
reading_options = together(column_options, _audit_columns, selection_options)
