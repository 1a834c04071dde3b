import argparse

import pytest

from rulelens.cli import console
from rulelens.cli.jobs import job_parser, parse_job_arguments
from rulelens.cli.options import add_data_options, data_overrides
from rulelens.data.data_settings import DataSettings, FileSettings, TextSettings
from rulelens.experiment.config.composition import compose_job


def parse(*argv):
    add_data_options(parser := argparse.ArgumentParser())
    return parser.parse_args(argv)


def test_only_given_options_override_a_config():
    assert data_overrides(parse()) == {}
    _, values = parse_job_arguments(job_parser("run", ""), ["--data", "iris", "--language", "cs"])
    assert values == {"dataset": {"name": "iris", "path": None, "text": {"language": "cs"}}}


def test_options_become_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--data", "a,b.csv", "--drop", 'a, "b,c"', "--drop", "d", "--type", "x=y=ocr", "--binary"]
    options += ["--separator", "tab", "--missing=-", "--text", "words"]
    _, values = parse_job_arguments(job_parser("run", ""), options)
    assert compose_job([], values).dataset == DataSettings(
        path=str(tmp_path / "a,b.csv"),
        drop=["a", "b,c", "d"],
        types={"x=y": "ocr"},
        binary=True,
        file=FileSettings(separator="\t", missing=["-"]),
        text=TextSettings("words"),
    )


def test_an_unknown_type_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit):
        parse("--type", "a=float")
    assert "number, category, text" in capsys.readouterr().err


def test_an_unexpected_error_is_one_line_unless_its_traceback_is_asked_for(monkeypatch, capsys):
    monkeypatch.setattr("rulelens.cli.main", lambda: {}["key"])
    monkeypatch.setattr("rulelens.cli.start_command", lambda: None)
    assert console() == 1
    assert capsys.readouterr().err.startswith("rulelens: unexpected error: KeyError")
    monkeypatch.setenv("RULELENS_TRACEBACK", "1")
    with pytest.raises(KeyError):
        console()
