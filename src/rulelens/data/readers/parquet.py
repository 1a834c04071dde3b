"""Reading Parquet files."""

from pathlib import Path

import pyarrow as pa

from rulelens.data.readers.limits import check_table_size

# pandas stores an unnamed index as a column whose name starts so.
_PANDAS_INDEX_PREFIX = "__index_level_"


def read_parquet(path: Path) -> pa.Table:
    """Return a Parquet file's columns in the types in which they are stored."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        metadata = file.metadata
        row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        stored_bytes = sum(row_group.total_byte_size for row_group in row_groups)
        check_table_size(metadata.num_rows, metadata.num_columns, reader_bytes=stored_bytes)

        names = [name for name in file.schema_arrow.names if not name.startswith(_PANDAS_INDEX_PREFIX)]
        return file.read(names)
