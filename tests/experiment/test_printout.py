import re

import pandas as pd
import pytest

import rulelens
from rulelens.experiment.printout import Figure, Printout

MARKUP = "[/bold]:smile:"
SENTENCE = " ".join(["word"] * 40)
PATH = "/" + "folder-name/" * 8


@pytest.fixture(scope="module")
def printout():
    X = pd.DataFrame({MARKUP: range(20)})
    rules = rulelens.extract(lambda rows: rows[MARKUP] > 9, X, "cart")
    table = pd.DataFrame({MARKUP: [MARKUP, "b"], "length": ["1", "100"]})
    result = Printout().heading(MARKUP).text(SENTENCE).rules(rules)
    return result.figures([Figure("Name", "1%", SENTENCE)]).table(table, numeric=["length"]).aside(PATH)


def test_a_pipe_gets_plain_whole_lines(printout, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    printout.show()
    printed = capsys.readouterr().out
    assert printed == printout.to_text()
    assert "\x1b" not in printed
    assert printed.splitlines()[-5:] == [
        f"  Name  1%  {SENTENCE}",
        f"  {MARKUP}  length",
        f"  {MARKUP}       1",
        "  b                  100",
        PATH,
    ]


def test_a_terminal_gets_wrapped_lines_in_which_names_and_paths_stay_whole(printout, capsys, monkeypatch):
    for name, value in {"COLUMNS": "50", "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    printout.show()
    styled = capsys.readouterr().out
    printed = re.sub("\x1b\\[[0-9;]*m", "", styled)
    *lines, path = printed.splitlines()
    assert styled != printed
    assert max(map(len, lines)) <= 50
    assert path == PATH
    assert printed.count("word") == 80
    assert printed.count(MARKUP) >= 4
