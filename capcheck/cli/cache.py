"""`capcheck cache`."""

from datetime import date

import click

from capcheck.core.text import printable_line


@click.group("cache")
def command() -> None:
    """Inspect or shrink the cache of model outputs.

    CAPCHECK_CACHE sets its folder, and CAPCHECK_CACHE_SIZE its cap.
    """


@command.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    from capcheck.models.cache import Cache
    from capcheck.models.upkeep import format_size
    from capcheck.reports.tables import Table, print_tables

    cache = Cache()
    size, holdings = (cache.size(), cache.holdings()) if cache.path.exists() else (0, [])
    cache.close(trim=False)
    click.echo(printable_line(f"Folder: {cache.path.parent}"))
    click.echo(f"Size: {format_size(size)}, with a cap of {format_size(cache.cap)}")
    rows = [
        [one.kind, one.entries, format_size(one.size), date.fromtimestamp(one.oldest_use)]
        for one in holdings
    ]
    if rows:
        click.echo()
        print_tables([Table("Contents", ["Kind", "Entries", "Size", "Oldest use"], rows)])


@command.command()
@click.option("--size", metavar="SIZE", help="Such as 5GB, or 0 to empty it. [default: the cap]")
def prune(size: str | None) -> None:
    """Shrink the cache. The least recently used entries go first, and models' replies last."""
    from capcheck.models.cache import Cache
    from capcheck.models.upkeep import format_size, parse_size

    cache = Cache()
    target = cache.cap if size is None else parse_size(size, "--size")
    if not cache.path.exists():
        click.echo("The cache is empty.")
        return
    removed, left = cache.prune(target), cache.size()
    cache.close(trim=False)
    cache.path.with_suffix(".damaged").unlink(missing_ok=True)
    click.echo(f"Removed {removed.entries:,} entries. The cache now takes {format_size(left)}.")
