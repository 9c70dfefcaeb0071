import pytest

from heddle.cli import phrases
from heddle.cli.output import Table, say


def test_users_text_is_neither_markup_nor_control(capsys):
    say("[bold]a[/bold] :smile: \x1b[2J\u202e")
    table = Table("NAME")
    table.add("[/red]\x07\nrow")
    table.show()
    assert capsys.readouterr().out == "[bold]a[/bold] :smile: \\x1b[2J\\u202e\nNAME\n[/red]\\x07\\nrow\n"


def test_columns_line_up_by_width_on_screen_and_empty_ones_go(capsys):
    table = Table("NAME", "NOTE", "N>")
    table.add("日本語", "", "1")
    table.add("abc", "", "100")
    table.show()
    assert capsys.readouterr().out == "NAME      N\n日本語    1\nabc     100\n"


@pytest.mark.parametrize(("mib", "text"), [(0, "0"), (100, "100 MiB"), (1536, "1.5 GiB"), (10 * 2**20, "10 TiB")])
def test_sizes(mib, text):
    assert phrases.size(mib) == text


@pytest.mark.parametrize(("parts", "filled"), [((0,), 0), ((1,), 1), ((50, 25), 3), ((300,), 4)])
def test_a_bar_shows_any_part_and_never_overflows(parts, filled):
    assert phrases.bar(100, *((part, "") for part in parts), width=4).plain == ("━" * filled).ljust(4, "┄")
