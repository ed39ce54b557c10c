"""Read a Parquet file, or a folder of them, in pieces."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset, parquet

from bayes_missing.files import limits


def count_cells(path: Path) -> int:
    table = _open(path)
    return table.count_rows() * len(table.schema)


def parquet_pieces(
    path: Path, columns: Sequence[Hashable] | None
) -> Iterator[tuple[pd.DataFrame, float]]:
    """Pieces that have at least `columns`, each with its share of the rows."""
    table = _open(path)
    schema, total = table.schema, table.count_rows()
    if columns is not None and all(name in schema.names for name in columns):
        needed = [*columns, *(schema.pandas_metadata or {}).get("index_columns", [])]
        schema = pa.schema([each for each in schema if each.name in needed], schema.metadata)
    rows = max(limits.PIECE_BYTES // (8 * len(schema)), 1)
    # A dataset's own scanner reads far ahead, and whole row groups at a time.
    for part in table.get_fragments():
        keys = dataset.get_partition_keys(part.partition_expression)
        with parquet.ParquetFile(part.path, buffer_size=2**16, pre_buffer=False) as reader:
            for batch in reader.iter_batches(rows, columns=schema.names):
                arrays = [_column(batch, each, keys.get(each.name)) for each in schema]
                yield pa.table(arrays, schema=schema).to_pandas(), len(batch) / total


def _open(path: Path) -> dataset.Dataset:
    hive = dataset.HivePartitioning.discover(infer_dictionary=True)  # as pandas reads a folder
    return dataset.dataset(path, format="parquet", partitioning=hive)


def _column(batch: pa.RecordBatch, field: pa.Field, key: object) -> pa.Array:
    """A column that the file lacks is empty, unless its folder is named as in `arm=1`."""
    if field.name in batch.schema.names:
        return batch[field.name]
    if key is None:
        return pa.nulls(len(batch), field.type)
    return pa.repeat(key, len(batch)).dictionary_encode()
