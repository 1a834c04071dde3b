"""``rulelens run``: one job, or a sweep."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from rulelens.cli.jobs import add_force_option, job_parser, parse
from rulelens.cli.options import add_model_options
from rulelens.cli.out import prepare_analysis, replacing_rules
from rulelens.errors import InputError

if TYPE_CHECKING:
    from rulelens.experiment.config.composition import Composer

_EXAMPLES = """examples:
  rulelens run dataset=digits extractor=ann_dt extractor.max_rules=32
  rulelens run --data patients.csv --target outcome --out results
  rulelens run --data patients.csv --model network.onnx
  rulelens run -m dataset=iris,wine extractor=cart,ann_dt,distill"""


def main(argv: list[str]) -> int:
    """Run the command. A sweep in which a job failed exits with 1."""
    parser = job_parser("run", "Cross-validate a network and its rules, and track the run in MLflow.", _EXAMPLES)
    add_model_options(parser)
    add_force_option(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write rules.json and the reports here")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="a sweep's processes (default: one a core)")
    parser.add_argument("--show-config", action="store_true", help="print the resolved config and stop")
    args, options = parse(parser, argv)

    from hydra.types import RunMode

    from rulelens.experiment.config.composition import Composer
    from rulelens.experiment.config.job_settings import Job

    composer = Composer("run", args.overrides, options, args.config_dir)
    master = composer.master()
    is_sweep = args.multirun or master.hydra.mode == RunMode.MULTIRUN
    if args.show_config:
        jobs = composer.expand(master) if is_sweep else [composer.overrides]
        print("---\n".join(composer.settings(Job, overrides).to_yaml() for overrides in jobs), end="")
        return 0
    return _sweep(composer, args.workers, args.out) if is_sweep else _single(composer, args.out)


def _single(composer: Composer, out: Path | None) -> int:
    from rulelens.data.load import load
    from rulelens.experiment.config.job_settings import Job

    job = composer.settings(Job)
    if job.tune is not None or job.analyse is not None:
        raise InputError("the keys tune and analyse belong to a sweep; add -m")
    dataset = load(job.dataset)
    print(dataset.account, end="\n\n", flush=True)

    from rulelens.experiment.jobs.artifacts import fetch, fetch_report
    from rulelens.experiment.jobs.extraction import run_job
    from rulelens.experiment.tracking.store import Store

    with replacing_rules(out, job.final_fit):
        outcome, store = run_job(job, dataset), Store.open(job.tracking)
        if out:
            fetch(store, outcome.run_id, out)
    print(fetch_report(store, outcome.run_id))
    if outcome.status == "reused":
        print("The store already held this job, so nothing was computed again; --force does it anew.")
    print(f"Run {outcome.run_id} is in the experiment {store.experiment!r} of {store.label}")
    print("'rulelens ui' shows it.")
    if out:
        print(f"The rules are in {out / 'rules.json'}")
    return 0


def _sweep(composer: Composer, workers: int | None, out: Path | None) -> int:
    from rulelens.experiment.jobs.artifacts import fetch
    from rulelens.experiment.sweeps.sweep import Sweep
    from rulelens.experiment.tracking.store import Store

    sweep = Sweep(composer)
    first = sweep.jobs[0]
    if first.analyse is not None:
        from rulelens.experiment.analysis import AnalysisConfig, analyse
        from rulelens.experiment.config.type_checking import typed

        beside = {"out": str(out / "analysis")} if out else {}
        analysis = typed(AnalysisConfig, beside | first.analyse, "analyse.")
        prepare_analysis(analysis.out)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    results, store = sweep.run(workers), Store.open(first.tracking)
    print(sweep.summary(results))
    print(f"The runs are in the experiment {store.experiment!r} of {store.label}", flush=True)
    for number, (job, result) in enumerate(zip(sweep.jobs, results, strict=True)):
        if out and result.run_id:
            with replacing_rules(folder := out / re.sub(r"[^\w-]", "_", f"{number} {job.title}"), job.final_fit):
                fetch(store, result.run_id, folder)
    if first.analyse is not None:
        print(f"\n{analyse(store, analysis, keys=[result.key for result in results if result.key]).to_text()}")
    return int(any(result.status == "failed" for result in results))
