"""Several ``--data``, or a folder or a pattern of tables."""

import re
import warnings
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_iris

import rulelens
from rulelens import InputError, RulesWarning
from rulelens.cli import main
from rulelens.cli.jobs import job_parser, parse_job_arguments
from rulelens.experiment.config.composition import Composer
from rulelens.experiment.tracking.records import Record


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*names, columns="x,y"):
    for name in names:
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame(1, index=range(3), columns=columns.split(","))
        table.to_parquet(path) if path.suffix == ".parquet" else table.to_csv(path, index=False)


def jobs_of(*argv):
    args, options = parse_job_arguments(job_parser("run", ""), list(argv))
    return [job for _, job in Composer("run", args.overrides, options).jobs([args.overrides])]


def paths_of(*argv):
    with warnings.catch_warnings(action="ignore", category=RulesWarning):
        _, options = parse_job_arguments(job_parser("run", ""), list(argv))
    data_sets = options.get("data_sets", [options["dataset"]])
    return [Path(data["path"]).relative_to(Path.cwd()).as_posix() for data in data_sets]


TEXTS = ["d/bad/1.txt", "d/bad/2.txt", "d/good/1.txt", "d/good/2"]


@pytest.mark.parametrize(
    ("files", "given", "found"),
    [
        (["d/b.csv", "d/a.tsv.gz", "d/README.md", "d/.c.csv", "d/~$e.xlsx"], "d", ["d/a.tsv.gz", "d/b.csv"]),
        (["d/a.csv", "d/README", "d/LICENSE"], "d", ["d/a.csv"]),
        (["d/a.csv", "d/b.csv", "d/out/folds.csv", *TEXTS], "d", ["d/a.csv", "d/b.csv"]),
        (["d/a/t.csv", "d/b/t.csv"], "d", ["d/a/t.csv", "d/b/t.csv"]),
        (TEXTS, "d", ["d"]),
        ([*TEXTS, "d/index.csv"], "d", ["d"]),
        (["d/a.parquet", "d/b.parquet", "d/notes.csv"], "d", ["d"]),
        (["d/year=1/0.parquet", "d/notes.csv"], "d", ["d"]),
        (["d/a.parquet", "d/b.csv"], "d", ["d/a.parquet", "d/b.csv"]),
        (["d/a.parquet", "d/b.parquet"], "d/*.parquet", ["d/a.parquet", "d/b.parquet"]),
        (["d/a.csv", "d/e/b.csv", "d/README"], "d/**", ["d/a.csv", "d/e/b.csv"]),
        (["d/a.txt", "d/b.txt"], "d/*.txt", ["d/a.txt", "d/b.txt"]),
        (["a[1],2.csv", "a1,2.csv"], "a[1],2.csv", ["a[1],2.csv"]),
        (["d[1]/a.csv", "d[1]/b.csv", "d1/c.csv"], "d[1]/*.csv", ["d[1]/a.csv", "d[1]/b.csv"]),
    ],
)
def test_what_a_folder_or_a_pattern_stands_for(files, given, found):
    write(*files)
    assert paths_of("--data", given, "--target", "y") == found


def test_texts_with_several_tables_beside_them_stay_texts_without_a_target():
    write(*TEXTS, "d/train.csv", "d/test.csv")
    assert paths_of("--data", "d") == ["d"]


def test_parquet_files_with_different_columns_are_different_data_sets():
    write("d/a.parquet")
    write("d/b.parquet", columns="z,y")
    assert paths_of("--data", "d") == ["d/a.parquet", "d/b.parquet"]


def test_a_pattern_that_the_shell_expanded_and_a_repeated_file():
    write("a.csv", "b.csv")
    assert paths_of("--data", "a.csv", "b.csv", "seed=1", "--data", "./a.csv") == ["a.csv", "b.csv"]


def test_each_table_gets_its_target_and_a_name_of_its_own():
    write("a/train.csv", "iris.csv")
    write("b/train.csv", columns="x,Class")
    jobs = jobs_of("--data", "*/*.csv", "--data", "iris.csv", "--data", "iris", "--target", "class", "--target", "y")
    assert [(job.names["dataset"], job.dataset.target) for job in jobs] == [
        ("a/train.csv", "y"),
        ("b/train.csv", "class"),
        ("iris.csv", "y"),
        ("iris", None),
    ]
    paired = jobs_of("--data", "iris.csv", "--target", "y", "--data", "iris.csv", "--target", "x")
    assert [job.dataset.target for job in paired] == ["y", "x"]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--data", "*.tsv"], "no file matches it"),
        (["--data", ".", "--target", "x", "--target", "y"], "more than one of the targets: 'x', 'y'"),
        (["--target", "x", "--target", "y"], "--target takes one value"),
    ],
)
def test_refusals(argv, message):
    write("a.csv", "b.csv")
    with pytest.raises(InputError, match=message):
        jobs_of(*argv)


@pytest.mark.parametrize("command", ["tune", "select"])
def test_other_commands_take_one_data_set(command, capsys):
    assert main([command, "--data", "iris", "--data", "wine"]) == 2
    assert "--data names 2 data sets, but this command takes one" in capsys.readouterr().err


def test_a_folder_replaces_an_experiments_data_and_one_bad_file_fails_alone(store, capsys):
    iris = load_iris(as_frame=True).frame
    write("d/README.md", "d/bad.csv")
    iris[::2].to_csv("d/a, [b].csv", index=False)
    iris[1::2].to_csv("d/${c}.csv", index=False)
    narrowed = ["extractor=cart,c45", "extractor.max_length=4", "architecture=8", "folds=2", "-j", "1"]
    assert main(["run", "experiment=quick", "--data", "d", "--target", "target", *narrowed]) == 1
    printed, warned = capsys.readouterr()
    assert "not 'README.md'" in warned
    assert "6 jobs: 4 finished, 2 failed" in printed
    assert printed.count("there is no column 'target'") == 1
    assert "Analysis of 4 runs of 2 methods on 2 data sets" in printed
    assert {record.names["dataset"] for record in Record.load(store)} == {"a, [b]", "${c}"}


def test_classes_and_numbers_have_their_own_columns_in_the_table(home, capsys):
    quick = ["extractor=cart", "extractor.max_length=4", "architecture=8", "folds=2", "consistency_seeds=0"]
    assert main(["run", "--data", "iris", "--data", "diabetes", *quick, "final_fit=false", "-j", "1"]) == 0
    heading, iris, diabetes = (re.split(r"\s{2,}", line.strip()) for line in capsys.readouterr().out.splitlines()[:3])
    folds = rulelens.results().groupby("task")["val_fidelity"].mean()
    expected = [(f"{folds['classification']:.1%}", "-"), ("-", f"{folds['regression']:.3f}")]
    rows = [dict(zip(heading, row, strict=True)) for row in (iris, diabetes)]
    assert [(row["fidelity"], row["fidelity (R²)"]) for row in rows] == expected
