import click
import pytest
from click.testing import CliRunner

from capcheck.cli.hosting import hosted_options
from capcheck.core.errors import CapcheckError
from capcheck.models.hosted import Hosted


def parse(line):
    @click.command()
    @hosted_options
    @click.argument("data")
    def command(data, hosted):
        return hosted

    arguments = ["data", *line.split()]
    result = CliRunner().invoke(command, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value


def test_the_defaults_are_those_of_the_python_interface():
    assert parse("") == Hosted()


def test_a_models_own_price_comes_before_the_general_one():
    hosted = parse("--price 1,2 --price llava:7b=0,0 --price openai:big=3,4 --max-cost 5 --batch")
    assert [hosted.price(model) for model in ("llava:7b", "big", "x")] == [(0, 0), (3, 4), (1, 2)]
    assert (hosted.max_cost, hosted.batch) == (5, True)


@pytest.mark.parametrize(
    "line", ["--price 1", "--price 0,1,0,5", "--price nan,1", "--price x=-1,1", "--max-cost nan"]
)
def test_a_value_that_would_void_the_budget_is_refused(line):
    with pytest.raises((click.BadParameter, CapcheckError), match=r"price|limit"):
        parse(line)
