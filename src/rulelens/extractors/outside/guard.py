"""Running a search that rulelens did not write, and checking what it returns.

Under a time limit, the search runs in a thread, so that we can stop waiting for it. A process could be killed, but it
would need the user's model to be pickled, and would take seconds to start for every fit.
"""

from __future__ import annotations

import contextvars
import ctypes
import faulthandler
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from numba.core import event

from rulelens._core.deadline import Deadline
from rulelens.errors import BudgetError, InputError, counted
from rulelens.networks.base import TooManyQueriesError
from rulelens.networks.problem import Problem
from rulelens.rules import storage
from rulelens.rules.graph import Graph

# A search may finish its last step after the limit. It is stopped once it is late by this share and these seconds.
_LATE_SHARE = 0.5
_LATE_SECONDS = 3.0
# Compiled code that never lets another thread run gets this much longer, before a worker of a sweep is ended.
_STUCK_SECONDS = 10.0
_POLL_SECONDS = 0.1

_fatal_error_log: contextvars.ContextVar[IO[str] | None] = contextvars.ContextVar("fatal_error_log", default=None)


def guarded(name: str, search: Callable[[], Any], problem: Problem, deadline: Deadline) -> Graph:
    """Run an outside method's search, and return its graph if that is safe to run.

    Parameters
    ----------
    name : str
        The method, for messages.
    search : callable
        Returns what the method found.
    problem : Problem
        What the search works on.
    deadline : Deadline
        When it should end.

    Raises
    ------
    BudgetError
        If the search overruns its time, or asks the model about more rows than ``max_queries`` leaves.
    InputError
        If the result is not a graph for this problem. The method's own errors are raised as they are.
    """
    try:
        found = search() if math.isinf(deadline.remaining) else _within(deadline.remaining, search, name)
    except TooManyQueriesError as error:
        raise BudgetError(f"{name} overran its queries: {error}") from error
    except SystemExit as error:
        raise InputError(f"{name} tried to end the process, with the status {error.code!r}") from error
    return _checked(name, found, problem)


def require_queries_kept(name: str, count: float, allowed: float) -> None:
    """Raise `BudgetError` if a method asks the model about more new rows than it may."""
    if count > allowed:
        raise BudgetError(
            f"{name} asks the model about {counted(int(count), 'new row')}, but max_queries leaves it {allowed:,.0f}"
        )


@contextmanager
def logging_fatal_errors(path: Path) -> Iterator[None]:
    """Write to a file where this process was if it crashes, and end it if a search cannot be stopped otherwise.

    This is for a worker process, which can be replaced. `fatal_error` reads the file.
    """
    with path.open("w", encoding="utf-8") as log:
        faulthandler.enable(log, all_threads=False)
        token = _fatal_error_log.set(log)
        try:
            yield
        finally:
            _fatal_error_log.reset(token)
            faulthandler.disable()


def fatal_error(path: Path) -> str | None:
    """Return why a process ended within `logging_fatal_errors`, or None if it left no word."""
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else []
    if not lines:
        return None
    if lines[0].startswith("Timeout"):
        return "the method overran its time_limit in compiled code, which cannot be interrupted"
    frames = [line.strip() for line in lines if line.lstrip().startswith("File ")]
    return ", ".join([lines[0], *frames[:1]])


class _Compilations(event.Listener):
    """Knows whether numba is compiling, which happens once and is not held against a method."""

    depth = 0

    def on_start(self, _: event.Event) -> None:
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1


def _within(seconds: float, search: Callable[[], Any], name: str) -> Any:
    """Return the search's result, or stop it if it takes much longer than these seconds."""
    result: Future[Any] = Future()

    def work() -> None:
        try:
            result.set_result(search())
        except BaseException as error:
            result.set_exception(error)

    allowed = seconds * (1 + _LATE_SHARE) + _LATE_SECONDS
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    try:
        is_in_time = _run_for(thread, allowed)
    finally:
        if thread.is_alive():
            # The exception arises at the thread's next line of Python.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
    if not is_in_time:
        raise BudgetError(
            f"{name} overran its time: time_limit left it {seconds:.1f} s, and it had not ended after {allowed:.1f} s"
        )
    return result.result()


def _run_for(thread: threading.Thread, seconds: float) -> bool:
    """Start a thread and wait for it. Return whether it ended within these seconds, without those of compiling."""
    with event.install_listener("numba:compiler_lock", _Compilations()) as compilations:
        while seconds > 0:
            start = time.monotonic()
            with _ending_process_after(seconds + _STUCK_SECONDS):
                if thread.ident is None:
                    thread.start()
                thread.join(_POLL_SECONDS)
            if compilations.depth <= 0:
                seconds -= time.monotonic() - start
            if not thread.is_alive():
                break
    return seconds > 0


@contextmanager
def _ending_process_after(seconds: float) -> Iterator[None]:
    """Within `logging_fatal_errors`, end the process if the block takes this long. That needs no thread of Python's."""
    log = _fatal_error_log.get()
    if log is None:
        yield
        return
    faulthandler.dump_traceback_later(min(seconds, threading.TIMEOUT_MAX), file=log, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _checked(name: str, found: Any, problem: Problem) -> Graph:
    """Return a search's result as a graph with valid indices and finite numbers. The kernels check neither."""
    if not isinstance(found, Graph):
        raise InputError(f"{name} returned {type(found).__name__}, but _extract must return a Graph")
    if found.gives_number != problem.gives_number:
        wanted = "a number, so its graph needs" if problem.gives_number else "classes, so its graph can have no"
        raise InputError(f"{name} imitates a model that gives {wanted} bounds")
    try:
        return storage.checked_graph(found, problem.schema, problem.classes)
    except storage.SIGNS_OF_DAMAGE as error:
        raise InputError(f"{name} returned rules that cannot be run: {error}") from error
