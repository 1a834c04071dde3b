"""``rulelens run``: one job, or a sweep.

Hydra and MLflow take seconds to import, so each is imported only once the arguments and the data are known to be good.
A single job is already being fitted while MLflow is imported.
"""

from __future__ import annotations

import argparse
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulelens.cli.jobs import add_force_option, job_parser, load_and_show, parse_job_arguments
from rulelens.cli.options import add_model_options, add_steering_options
from rulelens.cli.out import prepare_analysis, replacing_rules
from rulelens.errors import InputError
from rulelens.experiment.tracking import artifact_names

if TYPE_CHECKING:
    from rulelens.experiment.analysis import AnalysisConfig
    from rulelens.experiment.config.composition import Composer
    from rulelens.experiment.config.job_settings import Job
    from rulelens.experiment.jobs.context import JobContext
    from rulelens.experiment.sweeps.sweep import Sweep
    from rulelens.ruleset import RuleSet

_EXAMPLES = """examples:
  rulelens run dataset=wine extractor.max_length=12 extractor.form=tree
  rulelens run dataset=digits extractor=ann_dt extractor.max_rules=32
  rulelens run --data patients.csv --target outcome --out results
  rulelens run --data patients.csv --model network.onnx
  rulelens run -m dataset=iris,wine extractor=cart,ann_dt,distill"""


def main(argv: list[str]) -> int:
    """Run the command, and return its exit status, which is 1 for a sweep in which a job failed."""
    args, options = parse_job_arguments(_parser(), argv)

    from hydra.types import RunMode

    from rulelens.experiment.config.composition import Composer

    composer = Composer("run", args.overrides, options, args.config_dir)
    master = composer.master()
    is_sweep = args.multirun or composer.sweeps_data or master.hydra.mode == RunMode.MULTIRUN
    if args.show_config:
        _show_configs(composer, composer.expand(master) if is_sweep else [composer.overrides])
        return 0
    if is_sweep:
        return _run_sweep(composer, args.workers, args.out)
    _run_one_job(composer, args.out)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = job_parser("run", "Cross-validate a network and its rules, and track the run in MLflow.", _EXAMPLES)
    add_model_options(parser)
    add_steering_options(parser)
    add_force_option(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the rules and the reports here")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="a sweep's processes (default: one per core)")
    parser.add_argument("--show-config", action="store_true", help="print the resolved config and stop")
    return parser


def _show_configs(composer: Composer, overrides_of_jobs: list[list[str]]) -> None:
    documents = [job.to_yaml() for _, job in composer.jobs(overrides_of_jobs)]
    print("---\n".join(documents), end="")


def _run_one_job(composer: Composer, out: Path | None) -> None:
    from rulelens.experiment.config.job_settings import Job

    job = composer.settings(Job)
    if job.tune is not None or job.analyse is not None:
        raise InputError("the keys tune and analyse belong to a sweep; add -m")
    dataset = load_and_show(job)

    from rulelens.experiment.jobs.context import JobContext
    from rulelens.experiment.jobs.fits import Fits

    context = JobContext(job, dataset)
    with replacing_rules(out, job.final_fit), Fits(context, partial(_show_rules, context)) as fits:
        fits.start_early()

        from rulelens.experiment.jobs.artifacts import fetch
        from rulelens.experiment.jobs.extraction import stored_summary, track
        from rulelens.experiment.tracking.store import Store

        tracked = track(fits)
        store = Store.open(job.tracking)
        if out:
            fetch(store, tracked.run_id, out)
    has_shown_rules = job.final_fit and tracked.status == "finished"
    printout = stored_summary(context, store, tracked, with_rules=not has_shown_rules).gap()
    if tracked.status == "reused":
        printout.text("The store already held this job, so nothing was computed. Give --force to do it again.")
    if out:
        printout.text(f"The rules are in {out / artifact_names.RULES}")
    printout.aside(f"Run {tracked.run_id} is in the experiment {store.experiment!r} of {store.label}")
    printout.aside("'rulelens ui' shows it, with all its measures.")
    printout.show()


def _show_rules(context: JobContext, rules: RuleSet) -> None:
    from rulelens.experiment.jobs.summary import rules_summary, run_heading

    # A reader that leaves early, such as head, must not cost the run. The next output ends the command.
    with suppress(BrokenPipeError):
        rules_summary(rules, run_heading(context)).show()


def _run_sweep(composer: Composer, workers: int | None, out: Path | None) -> int:
    from rulelens.experiment.sweeps.sweep import Sweep
    from rulelens.experiment.tracking.store import Store

    def prepare_folders(first_job: Job) -> None:
        if first_job.analyse is not None:
            prepare_analysis(_analysis_config(first_job.analyse, out).out)
        if out:
            out.mkdir(parents=True, exist_ok=True)

    sweep = Sweep(composer, workers, before_start=prepare_folders)
    sweep.run()
    first_job = sweep.jobs[0]
    store = Store.open(first_job.tracking)
    sweep.summary().printout().aside(f"The runs are in the experiment {store.experiment!r} of {store.label}").show()
    if out:
        _copy_runs(sweep, out)
    if first_job.analyse is not None:
        from rulelens.experiment.analysis import analyse

        keys = [result.key for result in sweep.results if result.key]
        report = analyse(store, _analysis_config(first_job.analyse, out), keys=keys)
        sweep.parents.conclude(" ".join(report.conclusions))
        print(f"\n{report.to_text()}")
    has_failures = any(result.status == "failed" for result in sweep.results)
    return 1 if has_failures else 0


def _analysis_config(settings: dict[str, Any], out: Path | None) -> AnalysisConfig:
    """Return the checked settings of a sweep's analysis, whose files go under ``--out`` by default."""
    from rulelens.experiment.analysis import AnalysisConfig
    from rulelens.experiment.config.type_checking import typed

    defaults = {"out": str(out / "analysis")} if out else {}
    return typed(AnalysisConfig, defaults | settings, "analyse.")


def _copy_runs(sweep: Sweep, out: Path) -> None:
    """Copy the files of each job that has rules into a folder of its own."""
    from rulelens.experiment.jobs.artifacts import fetch
    from rulelens.experiment.tracking.store import Store

    for number, (job, result) in enumerate(zip(sweep.jobs, sweep.results, strict=True)):
        if not result.run_id:
            continue
        folder = out / re.sub(r"[^\w-]", "_", f"{number} {job.title}")
        with replacing_rules(folder, job.final_fit):
            fetch(Store.open(job.tracking), result.run_id, folder)
