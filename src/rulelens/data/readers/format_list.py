"""The formats in which data can be read. This module imports nothing slow, since the commands' help lists them."""

from enum import Enum


class FileFormat(Enum):
    """A format, by the name that users know."""

    DELIMITED = "CSV, TSV, columns aligned with spaces"
    PARQUET = "Parquet"
    EXCEL = "xlsx"
    JSON_LINES = "JSON Lines"
    ARFF = "ARFF"
    SVMLIGHT = "svmlight"
    PARQUET_FOLDER = "a folder of Parquet files"
    TEXT_FOLDER = "a folder of texts"


FORMAT_NAMES = ", ".join(file_format.value for file_format in FileFormat)

# A file with any other extension is delimited, unless the extension is among `UNSUPPORTED_EXTENSIONS`.
FORMAT_OF_EXTENSION = {
    ".parquet": FileFormat.PARQUET,
    ".pq": FileFormat.PARQUET,
    ".xlsx": FileFormat.EXCEL,
    ".jsonl": FileFormat.JSON_LINES,
    ".ndjson": FileFormat.JSON_LINES,
    ".arff": FileFormat.ARFF,
    ".sparse_arff": FileFormat.ARFF,
    ".svmlight": FileFormat.SVMLIGHT,
    ".svm": FileFormat.SVMLIGHT,
    ".libsvm": FileFormat.SVMLIGHT,
}

# These are known to be something else, so they get a clearer message than the CSV reader would give.
UNSUPPORTED_EXTENSIONS = {
    *(".xls", ".xlsm", ".xlsb", ".ods"),
    *(".zip", ".bz2", ".xz", ".zst"),
    *(".pkl", ".pickle", ".npy", ".npz"),
    *(".json", ".feather", ".arrow", ".orc", ".h5", ".sav", ".dta", ".rds"),
}
