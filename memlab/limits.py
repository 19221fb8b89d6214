"""Sizes past which input is refused. They sit far above real use; docs/limits.md lists them."""

TURN_CHARACTERS = 1_000_000
QUERY_CHARACTERS = 100_000
NAME_CHARACTERS = 1_000
FILE_BYTES = 4 * 1024**3
CONFIG_BYTES = 1024**2
NESTING = 100
