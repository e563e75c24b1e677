"""Print the benchmark's table, in Markdown. It takes about an hour, and 6 GB of temporary files."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from bench import (
    calls,
    capture,
    chatty,
    dashboard,
    fleet,
    growth,
    history,
    hooks,
    live,
    masking,
    replies,
    verdicts,
    year,
)

PARTS = {
    part.__name__: part
    for part in (
        *(
            capture.capture,
            capture.flood,
            capture.pipeline,
            masking.precision,
            masking.masking,
            chatty.chatty,
            calls.calls,
            calls.cold,
            calls.idle,
            calls.workspaces,
        ),
        *(
            history.search,
            history.diff,
            history.size,
            history.redact,
            growth.growth,
            growth.readers,
            year.year,
            year.disk,
            replies.replies,
            replies.digest,
        ),
        *(verdicts.verdicts, live.alarms, live.errors, hooks.hook, dashboard.dashboard, fleet.outage, fleet.opensearch),
    )
}

parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed prockeep has its bytecode
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
print("| Work | Median | Baseline | Ratio |\n|---|---|---|---|")
for name in chosen:
    with tempfile.TemporaryDirectory(prefix="prockeep-bench-") as folder:
        PARTS[name](Path(folder))
