"""Runs each example in a docstring in an empty folder of its own."""

import pytest


@pytest.fixture(autouse=True)
def examples_leave_no_files(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
