"""Reading svmlight (LIBSVM) files, which hold sparse rows of numbers."""

from pathlib import Path
from typing import NamedTuple

from scipy import sparse

from rulelens._core.matrix import Array, canonical
from rulelens.data.readers.file_access import reporting_read_errors
from rulelens.data.readers.limits import check_table_size
from rulelens.data.readers.text_size import check_text_size
from rulelens.errors import InputError

# The format has no column names, so index 7 is called f7.
_NAME_PREFIX = "f"
# The memory that reading takes, estimated as a multiple of the file's size.
_MEMORY_PER_FILE_BYTE = 4


class SvmlightData(NamedTuple):
    """The rows of an svmlight file, the number that labels each, and a name for each column."""

    matrix: sparse.csr_array
    labels: Array
    feature_names: list[str]


def is_svmlight_feature(name: str) -> bool:
    """Return whether `read_svmlight` could have given a feature this name."""
    return name.startswith(_NAME_PREFIX) and name.removeprefix(_NAME_PREFIX).isdecimal()


def read_svmlight(path: Path) -> SvmlightData:
    """Read an svmlight file. Each feature is named after its index in the file."""
    from sklearn.datasets import load_svmlight_file

    with reporting_read_errors(path):
        # Comments may be in any encoding, and this one takes any byte.
        check_text_size(path, "latin-1", _MEMORY_PER_FILE_BYTE)
        matrix, labels = load_svmlight_file(str(path), zero_based=True)
        if matrix.nnz == 0:
            raise InputError("the file is empty")
        # A file that never mentions index 0 counts from 1.
        first_index = 0 if matrix.indices.min() == 0 else 1
        row_count, end_index = matrix.shape
        check_table_size(row_count, end_index - first_index, values=matrix.nnz)

    names = [f"{_NAME_PREFIX}{index}" for index in range(first_index, end_index)]
    return SvmlightData(canonical(matrix[:, first_index:]), labels, names)
