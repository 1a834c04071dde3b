import pytest

from rulelens.data.data_settings import DataSettings, FileSettings
from rulelens.data.load import load


@pytest.fixture
def read(tmp_path):
    """Save some content as a file, and load it with the target ``label``."""

    def save_and_load(content, name="data.csv", file=None, **settings):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(DataSettings(**{"path": str(path), "target": "label", **settings}, file=FileSettings(**file or {})))

    return save_and_load
