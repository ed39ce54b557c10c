"""How large an input may be. Past these, a quick refusal beats running out of time or memory."""

MAX_COLUMNS = 200  # modelled columns; the table itself may be wider
MAX_CATEGORIES = 50
MAX_FILE_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000  # a workbook is compressed, and is read cell by cell
STREAM_BYTES = 500_000_000  # of text, or of a Parquet table at 8 bytes a cell
PIECE_BYTES = 20_000_000  # in the same measure
MAX_STATISTICS_BYTES = 250_000_000  # merging them takes several copies
MAX_MAGNITUDE = 1e150  # beyond it, sums of squares overflow
