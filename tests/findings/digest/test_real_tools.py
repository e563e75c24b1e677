"""Each tool runs once. Its output is then printed again by jobs, inside long logs and under prefixes."""

from itertools import product

import pytest

from prockeep import Client
from tests.support.failing_builds import BUILDS

ROUTINE = [f"step {number}: packed module m{number} in {number % 97} ms\n".encode() for number in range(3000)]
PLACES = {"start": 0, "middle": 1500, "end": 3000}
PREFIXES = {
    "none": lambda number: b"",
    "timestamp": lambda number: b"2026-03-01T10:%02d:%02d.%07dZ " % (number // 60 % 60, number % 60, number),
    "compose": lambda number: b"\x1b[36mapi_1  |\x1b[0m ",
    "unknown": lambda number: b"(build-host/%d) " % (number % 7),
}


def replayed(client, workspace, lines, prefix):
    (workspace / "log").write_bytes(b"".join(PREFIXES[prefix](number) + line for number, line in enumerate(lines)))
    return client.run("cat log; exit 1", max_chars=4000)


@pytest.mark.parametrize("tool", BUILDS)
@pytest.mark.exhaustive
def test_r1_r2_r4_a_reply_and_why_hold_what_the_fix_needs(home, workspace, tool):
    build = BUILDS[tool]
    output = build.output(workspace).splitlines(keepends=True)
    with Client(brief=True) as client:
        for place, prefix in product(PLACES, PREFIXES):
            lines = [*ROUTINE[: PLACES[place]], *output, *ROUTINE[PLACES[place] :]]
            reply = replayed(client, workspace, lines, prefix)
            assert [fact for fact in build.facts if fact not in reply.output] == [], f"{place} {prefix}\n{reply.output}"
            assert len(reply.output) <= 4000
            assert reply.output.count("packed module") < 10

        found = {}
        for prefix in PREFIXES:
            errors = client.why(job := replayed(client, workspace, output, prefix).job.id).errors
            text = "\n".join(error.text for error in errors)
            assert [fact for fact in build.facts if fact not in text] == [], f"{prefix}\n{text}"
            assert "as this test expects" not in text
            found[prefix] = [error.line for error in errors]
        assert all(lines == found["none"] for lines in found.values()), found
        for error in errors:
            assert client.logs(job, from_line=error.line, tail=1).output.startswith(error.text.rstrip("…"))
