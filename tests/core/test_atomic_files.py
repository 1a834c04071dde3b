import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rulelens import InputError
from rulelens._core.atomic_files import create_once, replacing, write_text


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "rules.json"
    write_text(path, "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_link_stays_and_a_private_file_is_never_open_to_others(tmp_path):
    real = tmp_path / "real"
    real.touch(0o600)
    link = tmp_path / "link"
    link.symlink_to(real)
    with replacing(link) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o777 == 0o600
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_failed_write_names_the_file(tmp_path):
    with pytest.raises(InputError, match=f"cannot write {tmp_path}: Is a directory"):
        write_text(tmp_path, "text")


def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_bytes)
        write_text(pipe, "věk")
        assert (read.result().decode(), pipe.is_fifo()) == ("věk", True)


def test_creating_clears_only_its_own_leftovers(tmp_path):
    for name in ".draft-7-1.json", ".draft-7-1.json-journal", ".draft-7-11.json":
        (tmp_path / name).touch()
    for text in "first", "second":
        assert create_once(tmp_path / "1.json", lambda draft, text=text: draft.write_text(text)).read_text() == "first"
    assert [path.name for path in tmp_path.glob(".draft*")] == [".draft-7-11.json"]
