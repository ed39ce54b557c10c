"""How large an input may be. Past these, a quick refusal beats running out of time or memory."""

MAX_COLUMNS = 200  # modelled columns; the table itself may be wider
MAX_CATEGORIES = 50
MAX_FILE_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000  # a workbook is compressed, and is read cell by cell
MAX_MAGNITUDE = 1e150  # beyond it, sums of squares overflow
