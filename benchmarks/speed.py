"""The speed of extraction, prediction and training, most of it beside a peer in the same run."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import other_tools
import pandas as pd
import training
from harness import (
    Task,
    data_file,
    data_parser,
    generated_task,
    load_task,
    print_header,
    print_row,
    run_command,
    table_encoder,
    timed,
)
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

RULE_COUNT = 64
MILLION = 1_000_000
# The trees whose prediction is timed have this many leaves, and the short rules this length.
PREDICTED_LEAVES = (16, 128, 1024)
SCREEN = 40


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


def scikit_tree(task: Task, leaves: int) -> Any:
    """Label the rows and fit scikit-learn's tree on the user's own columns, with their categories as 1 and 0."""
    labels = task.model.predict(task.train)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
    has_categories = isinstance(task.train, pd.DataFrame) and task.train.select_dtypes(exclude="number").size > 0
    pipeline = make_pipeline(table_encoder(task.train), tree) if has_categories else tree
    return pipeline.fit(task.train, labels)


def lightgbm_tree(task: Task, leaves: int) -> Any:
    """Label the rows and fit one round of LightGBM, which is one tree for two classes and else one for each."""
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=1, num_leaves=leaves, learning_rate=1, min_child_samples=1, verbose=-1)
    # LightGBM refuses some column names, and the encoder gives it none.
    pipeline = make_pipeline(table_encoder(task.train), model) if isinstance(task.train, pd.DataFrame) else model
    return pipeline.fit(task.train, task.model.predict(task.train))


def cart_cases(data: Path) -> Iterator[tuple[str, Task, int]]:
    """Yield the name, the task and the number of leaves for each row of the table of ``cart``."""
    for name in ("magic", "letter", "mnist_10k", "20newsgroups"):
        task = load_task(data, name)
        yield name, task, 64
        yield name, task, 256
    for name in ("spambase", "telco_churn"):
        yield name, load_task(data, name), 256
    for row_count, feature_count, class_count in ((5000, 5, 2), (5000, 20, 10), (10_000, 10, 2), (10_000, 50, 4)):
        name = f"{row_count:,} x {feature_count}, {class_count} classes"
        yield name, generated_task(row_count, feature_count, class_count), 256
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
    """Print how many times quicker rules predict than scikit-learn's tree of the same length."""
    task = generated_task(50_000, 20, 2)
    rule_sets = {f"Tree of {leaves:,} leaves": task.extract("cart", max_rules=leaves) for leaves in PREDICTED_LEAVES}
    rule_sets["List"] = task.extract("distill", form="list", max_length=SCREEN)
    rule_sets["Long list"] = task.extract("distill", max_rules=RULE_COUNT, effort=0.05)
    rule_sets["Score"] = task.extract("distill", form="score", max_length=SCREEN)
    labels = task.model.predict(task.train)
    array = np.resize(task.train, (MILLION, task.train.shape[1]))
    names = rule_sets["List"].schema.names
    inputs = {"array": array, "table": pd.DataFrame(array, columns=names)}
    row_counts = (1, 1000, 30_000, MILLION)

    print_header("Ratio", "Length", *(f"{kind} of {count:,}" for kind in inputs for count in row_counts))
    for name, rules in rule_sets.items():
        ratios = []
        for all_rows in inputs.values():
            # scikit-learn checks column names only if it was fitted with them, so each kind of input gets its own tree.
            tree = DecisionTreeClassifier(max_leaf_nodes=rules.size.length + 1, random_state=0)
            tree.fit(all_rows[: len(labels)], labels)
            for count in row_counts:
                ours = timed(rules.predict, all_rows[:count], repeat_for=1)
                scikit = timed(tree.predict, all_rows[:count], repeat_for=1)
                ratios.append(f"{scikit.seconds / ours.seconds:.1f}x")
        print_row(name, rules.size.length, *ratios)


def time_paper_scale(data: Path) -> None:
    """Print ten folds of 20 newsgroups with ANN-DT, DeepRED and HypInv, on two workers."""
    options = ["-m", "--data", str(data_file(data, "20newsgroups")), "--target", "label", "-j", "2"]
    overrides = ["folds=10", "consistency_seeds=0", "final_fit=false", "extractor=hypinv,deepred,ann_dt"]
    with tempfile.TemporaryDirectory() as folder:
        _, seconds, peak_gigabytes = run_command(folder, ["run", *options, *overrides])
    print_header("Study", "Minutes", "Peak GB")
    print_row("10 folds: networks, ANN-DT, DeepRED and HypInv", f"{seconds / 60:.1f}", f"{peak_gigabytes:.1f}")


TABLES = {
    "cart": time_cart,
    "ruleex": time_against_ruleex,
    "distill": time_distill,
    "predict": time_predict,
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
