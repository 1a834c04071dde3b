"""``rulelens ui``: the MLflow UI on the tracked runs."""

import argparse
import os
import runpy
import socket
import sys
from contextlib import suppress
from pathlib import Path

from rulelens.errors import InputError
from rulelens.experiment.tracking.views import RESULTS_VIEW, view_address

# The UI has no authentication, so only this machine may reach it.
_HOST = "127.0.0.1"
_DEFAULT_PORT = 5000
# Given this port, the system chooses a free one.
_ANY_PORT = 0
# Otherwise the server starts many more processes, for features that the runs do not use.
_DISABLED_FEATURES = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def main(argv: list[str]) -> int:
    """Run MLflow's server until it is stopped."""
    args = _parser().parse_args(argv)

    from rulelens.experiment.config.job_settings import Tracking
    from rulelens.experiment.tracking.store import Store

    tracking = Tracking(home=args.home)
    if not tracking.has_store:
        raise InputError(f"there are no runs in {tracking.folder}; start with 'rulelens run', or give --home")
    store = Store.open(tracking)
    if store.artifacts is None:
        print(f"The runs are on a server that has its own UI: {store.label}")
        return 0

    port = _choose_port(args.port)
    address = f"http://{_HOST}:{port}/"
    experiment = store.client.get_experiment_by_name(tracking.experiment)
    if experiment and experiment.lifecycle_stage == "active":
        address += view_address(store.ensure_experiment(), RESULTS_VIEW)
    print(f"The runs of {store.label} are at {address}  (Ctrl+C stops the server)", flush=True)
    _serve(store.uri, store.artifacts, port)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rulelens ui", description="Open the MLflow UI, for this machine only.")
    parser.add_argument("--port", type=int, help=f"default: {_DEFAULT_PORT}, or a free one if that is taken")
    parser.add_argument("--home", default="mlruns", metavar="DIR", help="the folder of the store (default: mlruns)")
    return parser


def _serve(store_uri: str, artifact_folder: Path, port: int) -> None:
    # The URI goes through the environment, since a command line shows its password to every user of the machine.
    os.environ["MLFLOW_BACKEND_STORE_URI"] = store_uri
    os.environ.update(_DISABLED_FEATURES)
    sys.argv = [
        "mlflow",
        "server",
        f"--host={_HOST}",
        f"--port={port}",
        "--workers=1",
        "--no-serve-artifacts",
        f"--default-artifact-root={artifact_folder.as_uri()}",
        "--uvicorn-opts=--log-level warning",
    ]
    # MLflow runs in this process, because Windows has no exec that keeps an argument with a space whole.
    runpy.run_module("mlflow", run_name="__main__")


def _choose_port(requested: int | None) -> int:
    """Return the requested port if it is free. Without a request, return the default port or else any free one."""
    if requested is not None:
        return _require_free_port(requested)
    with suppress(InputError):
        return _require_free_port(_DEFAULT_PORT)
    return _require_free_port(_ANY_PORT)


def _require_free_port(port: int) -> int:
    """Listen on a port for a moment, and return the number that the system gave it."""
    try:
        with socket.create_server((_HOST, port)) as server:
            _, bound_port = server.getsockname()
            return int(bound_port)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port}: {error}") from None
