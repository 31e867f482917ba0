from capcheck.reports.tables import Table, print_tables


def test_a_table_prints_figures_plainly_and_obeys_nothing_in_its_text(capsys):
    rows = [["[bold]a\x1b[0m", 0.5, 12000], ["b" * 200, None, float("nan")]]
    print_tables([Table("Scores", ["Model", "AUROC", "Rows"], rows, "A note.")])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["[bold]a\\x1b[0m", "0.500", "12,000"] in lines
    assert ["b" * 200, "-", "-"] in lines
    assert ["A", "note."] in lines
