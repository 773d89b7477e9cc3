"""A table as the API sends it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow


def arrow_stream(table: "pyarrow.Table") -> bytes:
    import pyarrow  # Slow to load and large, and most control planes never need it.

    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
