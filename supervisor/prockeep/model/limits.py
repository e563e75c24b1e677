"""How much a caller may bring. docs/promises.md lists each of these."""

from prockeep.model.errors import ProckeepError

MAX_REQUEST_BYTES = 64 << 20
MAX_STDIN_BYTES = 32 << 20  # held in memory for every attempt; a file object is streamed without limit
MAX_COMMAND_BYTES = 2 << 20
MAX_PATTERN_CHARS = 16_000
MAX_SCHEMA_BYTES = 4 << 20
MAX_JSON_DEPTH = 200  # well inside what Python and the MCP SDKs can encode again
MAX_JSON_OUTPUT_CHARS = 128 << 20
MAX_LIVE_JOBS = 2000
MAX_REPLY_CHARS = 16 << 20
MAX_NAME_CHARS = 128
MAX_AWAITED_JOBS = 500
MAX_LISTED = 100_000
MAX_GROUPS = 500_000
MAX_TERMINAL_SIDE = 1000

DEFAULT_GRACE_S = 5.0  # between a stop's first signal and KILL
MAX_REPEATS = 500  # a job keeps no more attempts


def check_size(what: str, size: int, limit: int, hint: str) -> None:
    if size > limit:
        raise ProckeepError("too_large", f"{what} is {size:,}; the limit is {limit:,}", hint)


STEADY_MEMORY = 1.2  # memory that stays within this factor counts as steady
