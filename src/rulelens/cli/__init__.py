"""The ``rulelens`` command.

Each subcommand is a module with ``main(argv) -> int`` and an entry in `COMMANDS`. It is imported only when it is
called, and imports slow libraries only after parsing its arguments, so that ``--help`` and mistakes answer at once.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from rulelens import __version__
from rulelens._core.process import start_command
from rulelens.errors import InputError, RulesWarning

COMMANDS = {
    "run": "cross-validate a network, extract rules and track the run in MLflow",
    "tune": "search MLP architectures with Optuna",
    "analyse": "compare the methods in the tracked runs with rank statistics",
    "select": "find the most suitable extraction method and return its rules",
    "ui": "open the MLflow UI on the tracked runs",
    "ingest": "turn recorded lectures into a table of slide text and speech",
    "parse": "read edited or hand-written rules, and count them against the model",
    "predict": "apply saved rules to a data file",
    "reasons": "give each row of a file the model's decision and its main reasons",
    "evaluate": "measure saved rules against their model on new rows, and show which have moved",
    "compare": "find short rules for where two models decide differently",
    "export": "write saved rules as text, SQL, Python, Prolog, DOT, SVG, HTML or CSV",
}

# The status with which argparse ends on a bad argument, and the one that shells report after Ctrl+C.
_EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130
_EXIT_FAILED = 1
_TRACEBACK_VARIABLE = "RULELENS_TRACEBACK"


def console() -> int:
    """Run `main` as a process of its own. This is the entry point of the installed command."""
    start_command()
    for stream in (sys.stdout, sys.stderr):
        # On Windows, a pipe's own code page lacks most letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return main()
    except Exception as error:
        if os.environ.get(_TRACEBACK_VARIABLE):
            raise
        from rulelens.experiment.config.credentials import describe

        print(
            f"rulelens: unexpected error: {describe(error)}. Set {_TRACEBACK_VARIABLE}=1 to see where it arose",
            file=sys.stderr,
        )
        return _EXIT_FAILED


def main(argv: list[str] | None = None) -> int:
    """Run one subcommand.

    Parameters
    ----------
    argv : list of str, optional
        The subcommand's name and its arguments. By default, they are those of the process.

    Returns
    -------
    int
        The exit status: 0 for success, 1 if a part of the work failed, 2 for bad input, and 130 after Ctrl+C.
        Bad input is reported as one line on standard error.

    Examples
    --------
    >>> main(["export", "absent.json"])
    2
    """
    if argv is None:
        argv = sys.argv[1:]
    # Only the first argument is parsed here. The others, --help among them, are the subcommand's.
    command = _parser().parse_args(argv[:1] or ["--help"]).command
    try:
        with _one_line_warnings(command):
            module = import_module(f"rulelens.cli.{command}")
            return int(module.main(argv[1:]))
    except BrokenPipeError:
        # The reader, such as head, has all that it wants. Python must not flush the closed pipe when it exits.
        sys.stdout = None
        return 0
    except (InputError, OSError, MemoryError) as error:
        one_line = " ".join(str(error).split())
        # A MemoryError often has no message.
        print(f"rulelens {command}: error: {one_line or 'out of memory'}", file=sys.stderr)
        return _EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:10}{purpose}" for name, purpose in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="rulelens",
        description="Turn trained neural networks into rules that people can read.",
        epilog=f"commands:\n{listing}\n\n'rulelens COMMAND --help' lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"rulelens {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the commands below")
    return parser


@contextmanager
def _one_line_warnings(command: str) -> Iterator[None]:
    """Print each `RulesWarning` as one line, without the code that gave it. Other warnings look as usual."""
    with warnings.catch_warnings():
        default_show = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
            if issubclass(category, RulesWarning):
                print(f"rulelens {command}: {message}", file=sys.stderr)
            else:
                default_show(message, category, *args, **kwargs)

        warnings.showwarning = show
        warnings.simplefilter("default", RulesWarning)
        yield
