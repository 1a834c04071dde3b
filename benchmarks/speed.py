"""Every speed goal, as a ratio to its peer in the same run, with peak memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rivals
import training
from growth import table_task
from harness import Task, header, load_task, parser_for, row, timed
from sklearn.tree import DecisionTreeClassifier

# ruleex needs TensorFlow 1.15, so it cannot run here. These are its fidelity and its seconds on one core,
# with the seconds that scikit-learn's CART of 64 leaves took on the same machine, by which they are scaled.
RULEEX_CART = {"digits": 0.02, "magic": 0.1, "letter": 0.06, "mnist_10k": 0.7}
RULEEX = {
    "ann_dt": {"digits": (0.825, 4.0), "magic": (0.907, 31), "letter": (0.601, 4.2), "mnist_10k": (0.751, 171)},
    "hypinv": {"digits": (0.706, 14), "magic": (0.84, 11), "letter": (0.341, 21), "mnist_10k": (0.6, 21)},
    "deepred": {"digits": (0.45, 1.3), "magic": (0.84, 4.9)},
}


def scikit_tree(task: Task, leaves: int) -> DecisionTreeClassifier:
    """Label the rows and fit scikit-learn's tree on the user's own columns."""
    return DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(task.train, task.model.predict(task.train))


def lightgbm_tree(task: Task, leaves: int) -> Any:
    """Label the rows and fit one round of LightGBM, which is one tree for two classes and else one for each."""
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=1, num_leaves=leaves, learning_rate=1, min_child_samples=1, verbose=-1)
    return model.fit(task.train, task.model.predict(task.train))


def cart(data: Path) -> None:
    """``cart`` against scikit-learn and LightGBM."""
    header("Set", "Leaves", "Seconds", "scikit-learn", "Ratio", "Fidelity", "scikit-learn", "LightGBM", "Peak GB")
    for name in "magic", "letter", "mnist_10k", "20newsgroups", "1,000,000 x 50":
        task = table_task(1_000_000, 50, 2) if " " in name else load_task(data, name)
        for leaves in (64,) if " " in name else (64, 256):
            own = timed(task.extract, "cart", max_rules=leaves, patience=1.5)
            peer, boosted = timed(scikit_tree, task, leaves, patience=1), timed(lightgbm_tree, task, leaves)
            mine, theirs, third = (
                f"{task.fidelity(run.result.predict(task.test)):.1%}" for run in (own, peer, boosted)
            )
            times = f"{own.seconds:.3g}", f"{peer.seconds:.3g}", f"{peer.seconds / own.seconds:.1f}x"
            row(name, leaves, *times, mine, theirs, f"{boosted.seconds:.2g} s, {third}", f"{own.peak:.1f}")


def ruleex(data: Path) -> None:
    """The paper's three methods against the paper's code."""
    header("Method", "Set", "Seconds", "ruleex, scaled", "Ratio", "Fidelity", "ruleex", "Peak GB")
    for method, figures in RULEEX.items():
        for name, (fidelity, seconds) in figures.items():
            task, tree = load_task(data, name), DecisionTreeClassifier(max_leaf_nodes=64)
            unit = timed(tree.fit, task.numbers(task.train), task.model.predict(task.train), patience=0.3).seconds
            settings = {"max_planes": 10, "max_rules": 256} if method == "hypinv" else {}
            own, scaled = timed(task.extract, method, patience=1.5, **settings), seconds * unit / RULEEX_CART[name]
            times = f"{own.seconds:.2g}", f"{scaled:.3g}", f"{scaled / own.seconds:.0f}x"
            row(
                method,
                name,
                *times,
                f"{task.fidelity(own.result.predict(task.test)):.1%}",
                f"{fidelity:.1%}",
                f"{own.peak:.1f}",
            )


def distill(data: Path) -> None:
    """64 plain rules at a low effort against FIGS and Trustee."""
    header("Set", "distill, `effort=0.03`", "FIGS", "Trustee", "Ratio to the quicker", "Peak GB")
    for name in "magic", "letter", "adult", "mnist_10k":
        task = load_task(data, name)
        own = timed(task.extract, "distill", max_rules=64, max_conditions=8, effort=0.03, patience=2)
        peers = [timed(peer, task, 64) for peer in (rivals.figs, rivals.trustee)]
        cells = [f"{own.seconds:.2g} s, {task.fidelity(own.result.predict(task.test)):.1%}"]
        cells += [f"{peer.seconds:.3g} s, {peer.result.fidelity:.1%}" for peer in peers]
        row(name, *cells, f"{min(peer.seconds for peer in peers) / own.seconds:.1f}x", f"{own.peak:.1f}")


def predict(data: Path) -> None:
    """Prediction against scikit-learn's tree of 64 leaves."""
    header("Rules", "Input", "Milliseconds", "scikit-learn", "Ratio", "Peak GB")
    task = load_task(data, "magic")
    million = task.train.sample(1_000_000, replace=True, random_state=0)
    taught = task.model.predict(task.train)
    for method, settings in ("cart", {}), ("distill", {"effort": 0.05}):
        rules = task.extract(method, max_rules=64, **settings)
        for kind, convert in ("array", np.ascontiguousarray), ("DataFrame", lambda frame: frame):
            tree = DecisionTreeClassifier(max_leaf_nodes=64, random_state=0).fit(convert(task.train), taught)
            for rows in convert(million), convert(million[:1]):
                own, peer = (timed(model.predict, rows, patience=0.4) for model in (rules, tree))
                times = f"{1e3 * own.seconds:.3g}", f"{1e3 * peer.seconds:.3g}", f"{peer.seconds / own.seconds:.1f}x"
                row(method, f"{kind} of {len(rows):,}", *times, f"{own.peak:.1f}")


def _command(folder: str, *arguments: str, **variables: str) -> float:
    """Run rulelens, and return the peak GB of all its processes together."""
    command, peak = [sys.executable, "-m", "rulelens", *arguments], 0
    process = psutil.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL)
    while True:
        try:
            if process.wait(0.25):
                raise SystemExit(f"{command} failed")
            return peak / 2**30
        except psutil.TimeoutExpired:
            peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(recursive=True)]))


def start(data: Path) -> None:
    """The command line's start-up."""
    header("Command", "Seconds", "Goal")
    with tempfile.TemporaryDirectory() as folder:
        cache = {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
        row("The first `run` ever, which compiles", f"{timed(_command, folder, 'run', **cache).seconds:.1f}", 45)
        row("The default `run`", f"{timed(_command, folder, 'run', 'tracking.home=new', **cache).seconds:.1f}", 20)
        task = load_task(data, "magic")
        task.extract("cart").save(Path(folder, "rules.json"))
        task.test[:100].to_csv(Path(folder, "rows.csv"), index=False)
        for command, goal in (
            ("--help", 0.3),
            ("predict rules.json rows.csv", 1.5),
            ("export rules.json --format sql", 1.5),
        ):
            row(f"`{command}`", f"{timed(_command, folder, *command.split(), patience=2, **cache).seconds:.2f}", goal)


def paper(data: Path) -> None:
    """Ten folds of 20 newsgroups with the paper's three methods."""
    header("Study", "Minutes", "Peak GB")
    sweep = ["run", "-m", "--data", str(data / "20newsgroups.csv.gz"), "--target", "label", "-j", "2"]
    settings = ["folds=10", "consistency_seeds=0", "final_fit=false", "extractor=hypinv,deepred,ann_dt"]
    with tempfile.TemporaryDirectory() as folder:
        run = timed(_command, folder, *sweep, *settings)
    row("10 folds: networks, ANN-DT, DeepRED and HypInv", f"{run.seconds / 60:.1f}", f"{run.result:.1f}")


def main() -> None:
    """Print a table for each path."""
    parts = {part.__name__: part for part in (cart, ruleex, distill, predict, start, paper)} | {
        "training": training.report
    }
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.data)


if __name__ == "__main__":
    main()
