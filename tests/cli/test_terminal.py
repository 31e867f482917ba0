"""Users' names and captions reach any terminal as text."""

import pytest
from click.testing import CliRunner

from capcheck.cli.main import main
from tests import world

FORGED = "9,999 kept unchanged"


@pytest.fixture
def table(tmp_path, toy_models):
    return world.write_pairs(tmp_path / "data", world.make_pairs(12)[0])


@pytest.mark.parametrize("charset", ["ascii", "latin-1"])
def test_a_terminal_that_lacks_a_character_gets_its_escape(table, tmp_path, charset):
    arguments = ["audit", str(table), "-o", str(tmp_path / "犬"), "--judge", "none"]
    result = CliRunner(charset=charset).invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert "\\u72ac" in result.stdout


def test_a_line_break_in_a_name_starts_no_line(cli, table, tmp_path):
    run, copy, absent = (tmp_path / f"{name}\n{FORGED}" for name in ("run", "copy", "absent"))
    commands = [
        ("audit", table, "-o", run, "--judge", "none"),
        ("export", run, "-o", copy),
        ("report", run),
        ("compare", run, run),
        ("gate", absent),
    ]
    results = [cli(*command) for command in commands]
    assert [result.exit_code for result in results] == [0, 0, 0, 0, 2]
    for result in results:
        assert FORGED in result.output
        assert not any(line.startswith(FORGED) for line in result.output.splitlines())
