"""The ``rulelens`` command. Each verb is a module with ``main(argv) -> int``, imported only when called."""

import argparse
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from rulelens import __version__
from rulelens._core.process import reduce_garbage_collection
from rulelens.errors import InputError, RulesWarning

COMMANDS = {
    "run": "cross-validate a network, extract rules and track the run in MLflow",
    "tune": "search MLP architectures with Optuna",
    "analyse": "compare the methods in the tracked runs with rank statistics",
    "select": "find the most suitable extraction method and return its rules",
    "ui": "open the MLflow UI on the tracked runs",
    "ingest": "turn recorded lectures into a table of slide text and speech",
    "predict": "apply saved rules to a data file",
    "export": "write saved rules as text, SQL, Python, DOT, SVG, HTML or CSV",
}


def console() -> int:
    """Run the command line as a process of its own."""
    reduce_garbage_collection()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # On Windows, a pipe's own code page lacks most letters.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return main()


def main(argv: list[str] | None = None) -> int:
    """Run one command, and report bad input as one line and the exit status 2."""
    arguments = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="rulelens",
        description="Turn trained neural classifiers into rules that people can read.",
        epilog="commands:\n"
        + "".join(f"  {name:9}{purpose}\n" for name, purpose in COMMANDS.items())
        + "\n'rulelens COMMAND --help' lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"rulelens {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the commands below")
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    try:
        with _plain_warnings(command):
            return int(import_module(f"rulelens.cli.{command}").main(arguments[1:]))
    except BrokenPipeError:  # The reader, such as head, has all that it wants.
        sys.stdout = None
        return 0
    except (InputError, OSError, MemoryError) as error:
        print(f"rulelens {command}: error: {' '.join(str(error).split()) or 'out of memory'}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


@contextmanager
def _plain_warnings(command: str) -> Iterator[None]:
    """Print our own warnings as one line each, without the line of code that gave them."""
    with warnings.catch_warnings():
        show_usually = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
            if issubclass(category, RulesWarning):
                print(f"rulelens {command}: {message}", file=sys.stderr)
            else:
                show_usually(message, category, *place, **options)

        warnings.showwarning = show
        warnings.simplefilter("default", RulesWarning)
        yield
