"""The tables. A change here needs a revision in migrations/; a test compares the two."""

from typing import Any

from sqlalchemy import (
    Column,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
    text,
)

SLOTS = 1 << 16  # of a block of signatures; a chunk's slot is its block's id times this, plus its place
HAS_UNFINISHED_LINE = text("length(stdout) + length(stderr) > 0")
# Most jobs have no name, and pass.
IS_NOTABLE = literal_column("(name IS NOT NULL OR state != 'exited' OR exit_code IS NOT 0)", Integer)
IS_HIDDEN_FAILURE = text("kind = 'hidden_failure'")

metadata = MetaData()


def _column(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=None if default is None else text(default))


def _part_of(name: str, parent: str, **keywords: Any) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{parent}.id", ondelete="CASCADE"), **keywords)


jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    _column("workspace", Text),
    Column("name", Text),
    Column("owner", Text),
    Column("request", Text),  # the id of the call that made it
    _column("token", Text),
    _column("boot_id", Text),
    _column("created_at", Float),
    _column("state", Text),
    _column("wanted", Text),
    Column("stop", Text),
    _column("attempt", Integer),
    Column("pid", Integer),
    Column("exit_code", Integer),
    Column("signal", Text),
    Column("started_at", Float),
    Column("ended_at", Float),
    Column("duration_s", Float),
    _column("leftovers", Integer),
    Column("error", Text),
    _column("ready", Integer),
    _column("failures", Integer),
    _column("retries_used", Integer),
    Column("retry_at", Float),
    _column("resume", Integer),
    _column("active", Integer),
    _column("failed", Integer),
    _column("dropped_events", Integer, "0"),
    _column("spec", Text),
    _column("crashes", Integer, "0"),
    _column("origin", Text, "'{}'"),
    Column("printed_at", Float),  # the time of its last output, once it is no longer active
    Column("command_key", Integer),  # a checksum of its directory and its shown command
    Column("url", Text),
    _column("has_closed_port", Integer, "0"),
    _column("has_run_tests", Integer, "0"),  # by the findings of any attempt
    Index("jobs_by_workspace", "workspace"),
    Index("jobs_by_command", "command_key"),
    Index("jobs_by_name", "name", "workspace", sqlite_where=text("name IS NOT NULL")),
    Index("jobs_by_owner", "owner", sqlite_where=text("owner IS NOT NULL")),
    Index("jobs_by_request", "request", unique=True),
    Index("jobs_active", "active", sqlite_where=text("active = 1")),
    Index("jobs_by_end", "ended_at", sqlite_where=text("ended_at IS NOT NULL")),
    Index("jobs_by_workspace_end", "workspace", "ended_at", sqlite_where=text("ended_at IS NOT NULL")),
    Index("jobs_by_output", "printed_at", "workspace", sqlite_where=text("printed_at IS NOT NULL")),
    Index("jobs_in_trouble", "workspace", sqlite_where=text("failed = 1 OR crashes > 0")),
    Index("jobs_with_tests", "workspace", sqlite_where=text("has_run_tests = 1")),
    Index("jobs_notable", "workspace", sqlite_where=IS_NOTABLE),
    sqlite_autoincrement=True,
)

attempts = Table(
    "attempts",
    metadata,
    _part_of("job", "jobs", primary_key=True),
    Column("number", Integer, primary_key=True),
    _column("state", Text),
    Column("pid", Integer),
    Column("exit_code", Integer),
    Column("signal", Text),
    _column("started_at", Float),
    Column("ended_at", Float),
    Column("duration_s", Float),
    Column("cpu_s", Float),
    Column("peak_rss_bytes", Integer),
    _column("start_offset", Integer),
    _column("first_line", Integer),
    Index("attempts_by_pid", "pid", sqlite_where=text("pid IS NOT NULL")),
    sqlite_with_rowid=False,
)

# What a feature has learnt about an attempt, as JSON.
facts = Table(
    "facts",
    metadata,
    Column("job", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("kind", Text, primary_key=True),
    _column("value", Text),
    Column("git_state", Integer),  # if this is set, the value lies there
    ForeignKeyConstraint(["job", "attempt"], ["attempts.job", "attempts.number"], ondelete="CASCADE"),
    Index("facts_of_hidden_failures", "job", sqlite_where=IS_HIDDEN_FAILURE),
    Index("facts_by_git_state", "git_state", sqlite_where=text("git_state IS NOT NULL")),
)

# A repository's state can be long, and is often the same from one run to the next. Each is stored once, compressed.
git_states = Table(
    "git_states",
    metadata,
    Column("id", Integer, primary_key=True),
    _column("checksum", Integer),
    _column("body", LargeBinary),
    Index("git_states_by_checksum", "checksum"),
)

# The failed tests and diagnostics of an attempt, as compressed JSON. They outlast its output.
findings = Table(
    "findings",
    metadata,
    Column("job", Integer, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    _column("has_tests", Integer),
    _column("body", LargeBinary),
    ForeignKeyConstraint(["job", "attempt"], ["attempts.job", "attempts.number"], ondelete="CASCADE"),
)

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    _part_of("job", "jobs", nullable=False),
    _column("time", Float),
    _column("kind", Text),
    _column("detail", Text),
    Index("events_by_job", "job"),
    sqlite_autoincrement=True,
)

# The results of calls that changed something, so that a repeated call does nothing twice.
receipts = Table(
    "receipts",
    metadata,
    Column("id", Integer, primary_key=True),
    _part_of("job", "jobs"),
    _column("request", Text),
    _column("result", Text),
    Index("receipts_by_request", "request", unique=True),
    Index("receipts_by_job", "job"),
)

# Where a job's output stands. The spool's mark commits with the chunks, so each byte is stored once.
logs = Table(
    "logs",
    metadata,
    _part_of("job", "jobs", primary_key=True),
    _column("size", Integer, "0"),
    _column("lines", Integer, "0"),
    _column("stored_bytes", Integer, "0"),
    _column("dropped_bytes", Integer, "0"),  # of its gaps, unless that output was never meant to be stored
    _column("spool_attempt", Integer, "0"),
    _column("spool_position", Integer, "0"),
    _column("spool_size", Integer, "0"),
    _column("spool_newlines", Integer, "0"),
    _column("width", Integer, "0"),
    _column("open_stream", Integer, "0"),
    _column("stdout_at", Float, "0"),
    _column("stderr_at", Float, "0"),
    _column("gaps", Text, "'[]'"),
    _column("stdout", LargeBinary, "x''"),  # the unfinished lines
    _column("stderr", LargeBinary, "x''"),
    Index("logs_unfinished", "job", sqlite_where=HAS_UNFINISHED_LINE),
)

# Sums over a workspace's jobs, which would take long to add up for each call.
totals = Table(
    "totals",
    metadata,
    Column("workspace", Text, primary_key=True),
    _column("jobs", Integer),
    _column("dropped_bytes", Integer),
    sqlite_with_rowid=False,
)

chunks = Table(
    "chunks",
    metadata,
    Column("id", Integer, primary_key=True),
    _part_of("job", "jobs", nullable=False),
    _column("start", Integer),
    _column("size", Integer),
    _column("first_line", Integer),
    _column("lines", Integer),
    _column("first_time", Float),
    _column("last_time", Float),
    _column("streams", Integer),
    _column("width", Integer),
    _column("texture", Integer),
    _column("stored_bytes", Integer),
    _column("stage", Integer),
    Column("slot", Integer),  # of its signature, once that is in a block
    Index("chunks_by_slot", "slot", "job"),
    Index("chunks_by_offset", "job", "start", unique=True),
    Index("chunks_by_line", "job", "first_line", "start"),
    Index("chunks_unfinished", "stage", "job", sqlite_where=text("stage < 3")),
    sqlite_autoincrement=True,
)

# Apart from `chunks`, so that a walk over those reads few pages.
bodies = Table(
    "bodies",
    metadata,
    _part_of("chunk", "chunks", primary_key=True),
    _column("spans", LargeBinary),
    _column("body", LargeBinary),
)

# A chunk's signature lies here until it is gathered into a block.
signatures = Table(
    "signatures",
    metadata,
    _part_of("chunk", "chunks", primary_key=True),
    _column("version", Integer),
    _column("bits", LargeBinary),
)

signature_blocks = Table(
    "signature_blocks",
    metadata,
    Column("id", Integer, primary_key=True),
    _column("version", Integer),
    _column("size", Integer),
    _column("count", Integer),
    _column("oldest_job", Integer),
    _column("newest_job", Integer),
    _column("holes", Integer, "0"),
    sqlite_autoincrement=True,
)

signature_stripes = Table(
    "signature_stripes",
    metadata,
    Column("id", Integer, primary_key=True),
    _column("bits", LargeBinary),
)

# The id of the last event that each durable subscriber has handled.
subscribers = Table(
    "subscribers",
    metadata,
    Column("name", Text, primary_key=True),
    _column("position", Integer),
    sqlite_with_rowid=False,
)

# How far each job has been sent to each of the fleet's sinks.
shipments = Table(
    "shipments",
    metadata,
    Column("job", Integer, primary_key=True),
    Column("sink", Text, primary_key=True),
    _column("sent", Integer),  # the offset in its output
    _column("version", Integer),  # of its record there: when that was sent, in microseconds
    Column("due_event", Integer),  # the first event that the record there does not show
    _column("is_open", Integer),  # more may follow
    Column("removed", Text),  # the job as JSON, if it was deleted while this was open
    Index("shipments_open", "sink", "version", sqlite_where=text("is_open = 1")),
    sqlite_with_rowid=False,
)

# What each sink will never get.
shipping_losses = Table(
    "shipping_losses",
    metadata,
    Column("sink", Text, primary_key=True),
    _column("first_event", Integer),  # earlier ones that are gone went before shipping was turned on
    _column("dropped_events", Integer),
    _column("dropped_bytes", Integer),
    _column("rejected", Integer),
    _column("reported", Integer),  # how many of those a flush has failed for
    sqlite_with_rowid=False,
)

# Only an export has a row here.
export_time = Table("export_time", metadata, _column("time", Float))

# The port that each service keeps.
ports = Table(
    "ports",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("service", Text, primary_key=True),
    Column("wish", Integer),
    _column("port", Integer),
    sqlite_with_rowid=False,
)

# The last event or line of its job that each hook has dealt with.
hook_positions = Table(
    "hook_positions",
    metadata,
    _part_of("job", "jobs", primary_key=True),
    Column("hook", Text, primary_key=True),
    _column("position", Integer),
    sqlite_with_rowid=False,
)

readers = Table(
    "readers",
    metadata,
    Column("name", Text, primary_key=True),
    _column("position", Integer),  # no event up to this one is still to be told
    _column("workspaces", Text),  # as JSON, each with the last event before the reader came to it
    _column("seen_at", Float),
    sqlite_with_rowid=False,
)

# What a reader has been shown of a job, and told about it.
places = Table(
    "places",
    metadata,
    _part_of("job", "jobs", primary_key=True),
    Column("reader", Text, primary_key=True),
    Column("shown", Text),
    _column("told", Integer),
    Column("trouble", Text),
    Index("places_in_trouble", "reader", sqlite_where=text("trouble IS NOT NULL")),
    sqlite_with_rowid=False,
)

# The CPU and memory of a job's tree, over the seconds up to each time.
samples = Table(
    "samples",
    metadata,
    _part_of("job", "jobs", primary_key=True),
    Column("time", Float, primary_key=True),
    _column("seconds", Float),
    _column("cpu_s", Float),
    _column("rss_bytes", Integer),
    sqlite_with_rowid=False,
)

# A terminal as it stood at an offset, so that a rebuild replays little.
screens = Table(
    "screens",
    metadata,
    _part_of("job", "jobs", primary_key=True),
    _column("at_offset", Integer),
    _column("height", Integer),
    _column("width", Integer),
    _column("drawing", LargeBinary),
    Column("state", LargeBinary),  # compressed
)

# They keep counts right, whichever statement or cascade changes the rows. Migrations run without them.
TRIGGERS = {
    "count_job": """AFTER INSERT ON logs BEGIN
        INSERT INTO totals SELECT workspace, 1, new.dropped_bytes FROM jobs WHERE id = new.job
        ON CONFLICT (workspace) DO UPDATE SET jobs = jobs + 1, dropped_bytes = dropped_bytes + new.dropped_bytes;
    END""",
    "count_gaps": """AFTER UPDATE OF dropped_bytes ON logs BEGIN
        UPDATE totals SET dropped_bytes = dropped_bytes + new.dropped_bytes - old.dropped_bytes
        WHERE workspace = (SELECT workspace FROM jobs WHERE id = new.job);
    END""",
    "uncount_job": """BEFORE DELETE ON jobs BEGIN
        UPDATE totals
        SET jobs = jobs - 1, dropped_bytes = dropped_bytes - (SELECT total(dropped_bytes) FROM logs WHERE job = old.id)
        WHERE workspace = old.workspace;
        DELETE FROM totals WHERE workspace = old.workspace AND jobs = 0;
    END""",
    "count_deleted_chunk": f"""AFTER DELETE ON chunks BEGIN
        UPDATE signature_blocks SET holes = holes + 1 WHERE id = old.slot / {SLOTS};
    END""",
    "count_changed_chunk": f"""AFTER UPDATE OF slot ON chunks WHEN new.slot IS NULL BEGIN
        UPDATE signature_blocks SET holes = holes + 1 WHERE id = old.slot / {SLOTS};
    END""",
    "release_git_state": """AFTER DELETE ON facts BEGIN
        DELETE FROM git_states WHERE id = old.git_state
        AND NOT EXISTS (SELECT 1 FROM facts WHERE git_state = old.git_state);
    END""",
}
