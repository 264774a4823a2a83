"""How large an input may be. Each limit is far above real use, and docs/files.md lists them."""

MEGABYTE = 2**20

TEXT_BYTES = 256 * MEGABYTE
YAML_BYTES = 16 * MEGABYTE
YAML_VALUES = 1_000_000
NESTING = 100

TABLE_BYTES = 64 * 1024 * MEGABYTE
WORKBOOK_BYTES = 2 * 1024 * MEGABYTE
ROW_BYTES = 2 * MEGABYTE
COLUMNS = 5_000
TITLE_LINES = 1_000
