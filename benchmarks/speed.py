"""The speed of extraction, prediction, training and start-up, most of it beside a peer in the same run."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import other_tools
import psutil
import training
from harness import (
    RULELENS_COMMAND,
    Task,
    data_file,
    data_parser,
    generated_task,
    load_task,
    print_header,
    print_row,
    timed,
)
from sklearn.tree import DecisionTreeClassifier

RULE_COUNT = 64
MILLION = 1_000_000
# How often the memory of a command's processes is read, in seconds.
MEMORY_INTERVAL = 0.25


class RuleexRun(NamedTuple):
    """A result of ruleex, measured on one core of another machine. It needs TensorFlow 1.15, so it cannot run here."""

    method: str
    set_name: str
    fidelity: float
    seconds: float


RULEEX_RUNS = (
    RuleexRun("ann_dt", "digits", 0.825, 4.0),
    RuleexRun("ann_dt", "magic", 0.907, 31),
    RuleexRun("ann_dt", "letter", 0.601, 4.2),
    RuleexRun("ann_dt", "mnist_10k", 0.751, 171),
    RuleexRun("hypinv", "digits", 0.706, 14),
    RuleexRun("hypinv", "magic", 0.84, 11),
    RuleexRun("hypinv", "letter", 0.341, 21),
    RuleexRun("hypinv", "mnist_10k", 0.6, 21),
    RuleexRun("deepred", "digits", 0.45, 1.3),
    RuleexRun("deepred", "magic", 0.84, 4.9),
)
# The seconds that scikit-learn's tree of 64 leaves took on that machine. Its time here tells how the machines compare.
CART_SECONDS_BESIDE_RULEEX = {"digits": 0.02, "magic": 0.1, "letter": 0.06, "mnist_10k": 0.7}


def load_kernels(data: Path, method: str, **settings: Any) -> None:
    """Run a method on a small table, so that no time includes compiling or loading its kernels."""
    load_task(data, "digits").extract(method, **settings)


def scikit_tree(task: Task, leaves: int) -> DecisionTreeClassifier:
    """Label the rows and fit scikit-learn's tree on the user's own columns."""
    labels = task.model.predict(task.train)
    return DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(task.train, labels)


def lightgbm_tree(task: Task, leaves: int) -> Any:
    """Label the rows and fit one round of LightGBM, which is one tree for two classes and else one for each."""
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=1, num_leaves=leaves, learning_rate=1, min_child_samples=1, verbose=-1)
    return model.fit(task.train, task.model.predict(task.train))


def cart_cases(data: Path) -> Iterator[tuple[str, Task, int]]:
    """Yield the name, the task and the number of leaves for each row of the table of ``cart``."""
    for name in ("magic", "letter", "mnist_10k", "20newsgroups"):
        task = load_task(data, name)
        yield name, task, 64
        yield name, task, 256
    yield "1,000,000 x 50", generated_task(MILLION, 50, 2), 64


def time_cart(data: Path) -> None:
    """Print ``cart`` against scikit-learn and LightGBM."""
    load_kernels(data, "cart")
    print_header("Set", "Leaves", "Seconds", "scikit-learn", "Ratio", "Fidelity", "scikit-learn", "LightGBM", "Peak GB")
    for name, task, leaves in cart_cases(data):
        ours = timed(task.extract, "cart", max_rules=leaves, repeat_for=1.5)
        scikit = timed(scikit_tree, task, leaves, repeat_for=1)
        lightgbm = timed(lightgbm_tree, task, leaves)
        print_row(
            name,
            leaves,
            f"{ours.seconds:.3g}",
            f"{scikit.seconds:.3g}",
            f"{scikit.seconds / ours.seconds:.1f}x",
            f"{task.fidelity_of(ours.result):.1%}",
            f"{task.fidelity_of(scikit.result):.1%}",
            f"{lightgbm.seconds:.2g} s, {task.fidelity_of(lightgbm.result):.1%}",
            f"{ours.peak_gigabytes:.1f}",
        )


def time_against_ruleex(data: Path) -> None:
    """Print ANN-DT, HypInv and DeepRED against ruleex's versions of them."""
    for method in ("ann_dt", "hypinv", "deepred"):
        load_kernels(data, method)
    print_header("Method", "Set", "Seconds", "ruleex, scaled", "Ratio", "Fidelity", "ruleex", "Peak GB")
    for ruleex in RULEEX_RUNS:
        task = load_task(data, ruleex.set_name)
        tree = DecisionTreeClassifier(max_leaf_nodes=64)
        cart_seconds = timed(tree.fit, *other_tools.labelled_rows(task), repeat_for=0.3).seconds
        scaled_seconds = ruleex.seconds * cart_seconds / CART_SECONDS_BESIDE_RULEEX[ruleex.set_name]

        settings = {"max_planes": 10, "max_rules": 256} if ruleex.method == "hypinv" else {}
        ours = timed(task.extract, ruleex.method, repeat_for=1.5, **settings)
        print_row(
            ruleex.method,
            ruleex.set_name,
            f"{ours.seconds:.2g}",
            f"{scaled_seconds:.3g}",
            f"{scaled_seconds / ours.seconds:.0f}x",
            f"{task.fidelity_of(ours.result):.1%}",
            f"{ruleex.fidelity:.1%}",
            f"{ours.peak_gigabytes:.1f}",
        )


def time_distill(data: Path) -> None:
    """Print 64 plain rules at a low effort against FIGS and Trustee."""
    print_header("Set", "distill, `effort=0.03`", "FIGS", "Trustee", "Ratio to the quicker", "Peak GB")
    settings = {"max_rules": RULE_COUNT, "max_conditions": 8, "max_terms": 1, "effort": 0.03}
    load_kernels(data, "distill", **settings)
    for name in ("magic", "letter", "adult", "mnist_10k"):
        task = load_task(data, name)
        ours = timed(task.extract, "distill", repeat_for=2, **settings)
        figs = timed(other_tools.figs, task, RULE_COUNT)
        trustee = timed(other_tools.trustee, task, RULE_COUNT)
        print_row(
            name,
            f"{ours.seconds:.2g} s, {task.fidelity_of(ours.result):.1%}",
            f"{figs.seconds:.3g} s, {figs.result.fidelity:.1%}",
            f"{trustee.seconds:.3g} s, {trustee.result.fidelity:.1%}",
            f"{min(figs.seconds, trustee.seconds) / ours.seconds:.1f}x",
            f"{ours.peak_gigabytes:.1f}",
        )


def time_predict(data: Path) -> None:
    """Print prediction with 64 rules against scikit-learn's tree of as many leaves."""
    task = load_task(data, "magic")
    rule_sets = {
        "cart": task.extract("cart", max_rules=RULE_COUNT),
        "distill": task.extract("distill", max_rules=RULE_COUNT, effort=0.05),
    }
    labels = task.model.predict(task.train)
    frame = task.train.sample(MILLION, replace=True, random_state=0)
    # scikit-learn checks column names only if it was fitted with them, so each kind of input gets its own tree.
    inputs = {
        "array": (np.ascontiguousarray(frame), np.ascontiguousarray(task.train)),
        "DataFrame": (frame, task.train),
    }

    print_header("Rules", "Input", "Milliseconds", "scikit-learn", "Ratio", "Peak GB")
    for method, rules in rule_sets.items():
        for kind, (all_rows, train) in inputs.items():
            tree = DecisionTreeClassifier(max_leaf_nodes=RULE_COUNT, random_state=0).fit(train, labels)
            for rows in (all_rows, all_rows[:1]):
                ours = timed(rules.predict, rows, repeat_for=0.4)
                scikit = timed(tree.predict, rows, repeat_for=0.4)
                print_row(
                    method,
                    f"{kind} of {len(rows):,}",
                    f"{1000 * ours.seconds:.3g}",
                    f"{1000 * scikit.seconds:.3g}",
                    f"{scikit.seconds / ours.seconds:.1f}x",
                    f"{ours.peak_gigabytes:.1f}",
                )


def run_command(folder: str, arguments: list[str], **variables: str) -> float:
    """Run rulelens with these further environment variables, and return the peak GB of all its processes together."""
    command = [*RULELENS_COMMAND, *arguments]
    process = psutil.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL)
    peak_bytes = 0
    while True:
        try:
            status = process.wait(MEMORY_INTERVAL)
        except psutil.TimeoutExpired:
            peak_bytes = max(peak_bytes, _resident_bytes(process))
            continue
        if status:
            raise SystemExit(f"{' '.join(command)} failed")
        return peak_bytes / 2**30


def _resident_bytes(parent: psutil.Process) -> int:
    total = 0
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):  # A worker may end at any moment.
            total += process.memory_info().rss
    return total


def time_start(data: Path) -> None:
    """Print the command line's times, from a first run that finds no compiled kernels."""
    print_header("Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:

        def seconds(command: str, repeat_for: float = 0) -> float:
            kernels = f"{folder}/kernels"
            return timed(run_command, folder, command.split(), repeat_for=repeat_for, NUMBA_CACHE_DIR=kernels).seconds

        print_row("The first `run` ever, which compiles", f"{seconds('run'):.1f}")
        # In the same store, the run would be found and not repeated.
        print_row("The default `run`", f"{seconds('run tracking.home=new'):.1f}")

        task = load_task(data, "magic")
        task.extract("cart").save(Path(folder, "rules.json"))
        task.test[:100].to_csv(Path(folder, "rows.csv"), index=False)
        for command in ("--help", "predict rules.json rows.csv", "export rules.json --format sql"):
            print_row(f"`{command}`", f"{seconds(command, repeat_for=2):.2f}")


def time_paper_scale(data: Path) -> None:
    """Print ten folds of 20 newsgroups with ANN-DT, DeepRED and HypInv, on two workers."""
    options = ["-m", "--data", str(data_file(data, "20newsgroups")), "--target", "label", "-j", "2"]
    overrides = ["folds=10", "consistency_seeds=0", "final_fit=false", "extractor=hypinv,deepred,ann_dt"]
    with tempfile.TemporaryDirectory() as folder:
        peak_gigabytes, seconds, _ = timed(run_command, folder, ["run", *options, *overrides])
    print_header("Study", "Minutes", "Peak GB")
    print_row("10 folds: networks, ANN-DT, DeepRED and HypInv", f"{seconds / 60:.1f}", f"{peak_gigabytes:.1f}")


TABLES = {
    "cart": time_cart,
    "ruleex": time_against_ruleex,
    "distill": time_distill,
    "predict": time_predict,
    "start": time_start,
    "paper": time_paper_scale,
    "training": training.print_table,
}


def main() -> None:
    """Print the chosen tables."""
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    for name in args.only:
        TABLES[name](args.data)


if __name__ == "__main__":
    main()
