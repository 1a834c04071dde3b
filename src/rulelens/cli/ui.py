"""``rulelens ui``: the MLflow UI on the tracked runs."""

import argparse
import os
import runpy
import socket
import sys

from rulelens.errors import InputError

_HOST = "127.0.0.1"  # The UI has no authentication.
# Otherwise the server starts many more processes, for features that runs do not use.
_LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def main(argv: list[str]) -> int:
    """Run MLflow's server until it is stopped."""
    parser = argparse.ArgumentParser(prog="rulelens ui", description="Open the MLflow UI, for this machine only.")
    parser.add_argument("--port", type=int, help="default: 5000, or a free one if that is taken")
    parser.add_argument("--home", default="mlruns", metavar="DIR", help="the folder of the store (default: mlruns)")
    args = parser.parse_args(argv)

    from rulelens.experiment.config.job_settings import Tracking
    from rulelens.experiment.tracking.store import Store

    tracking = Tracking(home=args.home)
    if not (os.environ.get("MLFLOW_TRACKING_URI") or (tracking.folder / "mlflow.db").exists()):
        raise InputError(f"there are no runs in {tracking.folder}; start with 'rulelens run', or give --home")
    store = Store.open(tracking)
    if store.artifacts is None:
        print(f"The runs are on a server that has its own UI: {store.label}")
        return 0
    port = _free_port([5000, 0] if args.port is None else [args.port])
    experiment = store.client.get_experiment_by_name(tracking.experiment)
    page = f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning" if experiment else ""
    print(f"The runs of {store.label} are at http://{_HOST}:{port}/{page}  (Ctrl+C stops the server)", flush=True)
    # The URI goes through the environment, since a command line shows its password to every user of the machine.
    os.environ.update({"MLFLOW_BACKEND_STORE_URI": store.uri, **_LEAN})
    options = ["--host", _HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", store.artifacts.as_uri(), "--uvicorn-opts", "--log-level warning"]
    # In this process, because Windows has no exec that keeps an argument with a space whole.
    sys.argv = ["mlflow", "server", *options]
    runpy.run_module("mlflow", run_name="__main__")
    return 0


def _free_port(ports: list[int]) -> int:
    for port in ports:
        try:
            with socket.create_server((_HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError) as error:
            reason = error
    raise InputError(f"cannot listen on port {ports[0]}: {reason}")
