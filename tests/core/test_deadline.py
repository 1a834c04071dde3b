import math
from types import SimpleNamespace

import pytest

from rulelens._core import deadline as deadline_module
from rulelens._core.deadline import Deadline


@pytest.fixture
def clock(monkeypatch):
    fake = SimpleNamespace(now=0.0)
    monkeypatch.setattr(deadline_module, "time", SimpleNamespace(perf_counter=lambda: fake.now))
    return fake


def test_a_share_is_taken_from_the_time_that_is_left(clock):
    deadline = Deadline(10)
    clock.now = 2
    step = deadline.share(0.5)
    assert step.remaining == 4
    clock.now = 6
    assert step.passed
    assert not deadline.passed


def test_without_a_limit_time_never_counts(clock):
    deadline = Deadline().share(0.5)
    position = deadline.progress()
    clock.now = 1e9
    assert deadline.remaining == math.inf
    assert position(0.3) == 0.3


@pytest.mark.parametrize(("now", "expected"), [(20, 0.1), (62.5, 0.5), (100, 1), (500, 1)])
def test_a_schedule_skips_ahead_only_once_it_lags(clock, now, expected):
    position = Deadline(100).progress()
    clock.now = now
    assert position(0.1) == expected
