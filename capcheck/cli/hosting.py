"""The options of every command that can use a hosted model."""

import functools
from typing import Any

import click

from capcheck.cli.options import Command, together

_add_options = together(
    click.option(
        "--concurrency",
        type=click.IntRange(min=1),
        default=8,
        show_default=True,
        help="Requests in flight to each hosted model.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        default=120,
        show_default=True,
        metavar="SECONDS",
        help="How long to wait for one reply.",
    ),
    click.option(
        "--price",
        "prices",
        multiple=True,
        metavar="[MODEL=]IN,OUT",
        help="The price of a million input and output tokens. Repeat it for each model.",
    ),
    click.option(
        "--max-cost",
        type=click.FloatRange(min=0),
        metavar="AMOUNT",
        help="Stop before spending more than this. Needs --price. Run again to resume.",
    ),
    click.option(
        "--max-requests",
        type=click.IntRange(min=0),
        metavar="N",
        help="Stop before sending more requests than this. Run again to resume.",
    ),
    click.option("--batch", is_flag=True, help="Use the vendor's batch API: half price, slower."),
)


def hosted_options(command: Command) -> Command:
    """Add the options to a command, which gets them as one keyword argument, `hosted`."""

    @functools.wraps(command)
    def with_hosted(*arguments: Any, **options: Any) -> Any:
        from capcheck.models.hosted import Hosted

        names = ("concurrency", "timeout", "max_cost", "max_requests", "batch")
        settings = {name: options.pop(name) for name in names}
        prices = dict(map(_price, options.pop("prices")))
        return command(*arguments, **options, hosted=Hosted(prices=prices, **settings))

    return _add_options(with_hosted)


def _price(text: str) -> tuple[str, tuple[float, float]]:
    from capcheck.models.endpoint import is_hosted, parse_endpoint
    from capcheck.models.hosted import ANY_MODEL

    model, _, pair = text.rpartition("=")
    try:
        price_in, price_out = map(float, pair.split(","))
    except ValueError:
        raise click.BadParameter(
            "write the prices of a million input and output tokens, such as 0.10,0.50 or "
            "gpt-6-luna=0.10,0.50.",
            param_hint="--price",
        ) from None
    if is_hosted(model):
        model = parse_endpoint(model).model
    return model.strip() or ANY_MODEL, (price_in, price_out)
