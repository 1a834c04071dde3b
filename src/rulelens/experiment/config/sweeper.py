"""Letting the configured Hydra sweeper choose the jobs, while rulelens composes and runs them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from rulelens.errors import InputError

# Takes the overrides of each job of a batch, and returns for each job the number that a sweeper may optimise.
BatchRunner = Callable[[list[list[str]]], list[float]]
_JobComposer = Callable[[Sequence[str]], DictConfig]


class _BatchLauncher(Launcher):
    """Pass each batch of jobs to a function."""

    def __init__(self, run_batch: BatchRunner) -> None:
        self._run_batch = run_batch

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        """Do nothing, since the function has all that it needs."""

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        batch = [list(overrides) for overrides in job_overrides]
        returns = []
        for overrides, objective in zip(batch, self._run_batch(batch), strict=True):
            job_return = JobReturn(overrides=overrides, status=JobStatus.COMPLETED)
            job_return.return_value = objective
            returns.append(job_return)
        return returns


class _SweeperLoader:
    """A config loader that composes a job as rulelens does, so that a sweeper's overrides need no ``+`` either."""

    def __init__(self, loader: ConfigLoader, compose_job: _JobComposer) -> None:
        self._loader = loader
        self._compose_job = compose_job

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        config = self._compose_job(sweep_overrides)
        config.hydra.sweep.dir = master_config.hydra.sweep.dir
        config.hydra.overrides.task = sweep_overrides
        return config

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


def run_sweeper(
    config: DictConfig, arguments: list[str], loader: ConfigLoader, compose_job: _JobComposer, run_batch: BatchRunner
) -> None:
    """Run the sweeper in ``config.hydra.sweeper`` to its end.

    Parameters
    ----------
    config : DictConfig
        The sweep's config, which this changes.
    arguments : list of str
        The overrides from the command line, other than those of Hydra's own settings.
    loader : ConfigLoader
        The loader that composed ``config``.
    compose_job : callable
        Returns the config for one job's overrides.
    run_batch : callable
        Does the jobs, and returns their objectives.
    """

    # A sweeper saves the whole config here, with any password in it. Each run keeps its own config without them.
    saved_config = Path(config.hydra.sweep.dir, "multirun.yaml")

    def run_several(batch: list[list[str]]) -> list[float]:
        saved_config.unlink(missing_ok=True)
        return run_batch(batch)

    def run_one(_: DictConfig) -> float:
        overrides: Any = OmegaConf.to_container(HydraConfig.get().overrides.task, resolve=False)
        return run_several([overrides])[0]

    # A sweeper creates a launcher from the config. Where it keeps that in the attribute ``launcher``, it is replaced
    # below. Where it keeps it elsewhere, Hydra's basic launcher passes the jobs to run_one in this process.
    config.hydra.launcher = ConfigStore.instance().load("hydra/launcher/basic.yaml").node
    sweeper_loader: Any = _SweeperLoader(loader, compose_job)
    no_callbacks: Any = Callback()  # The launcher that really runs the jobs calls the user's callbacks.
    context = HydraContext(sweeper_loader, no_callbacks)
    try:
        sweeper = Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=run_one, config=config)
    except (ImportError, RuntimeError) as error:
        raise InputError(f"cannot use the configured sweeper: {error}") from None
    sweeper.launcher = _BatchLauncher(run_several)
    try:
        sweeper.sweep(arguments)
    finally:
        saved_config.unlink(missing_ok=True)
