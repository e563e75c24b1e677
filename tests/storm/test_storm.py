from dataclasses import replace
from pathlib import Path

import pytest

from tests.storm import checks
from tests.storm.calls import JOB
from tests.storm.rounds import HANG_S
from tests.support.commands import PYTHON, ROOT


@pytest.mark.exhaustive
@pytest.mark.timeout(600)  # the storm itself reports a call that hangs
def test_a_short_race_storm(cli):
    storm = cli.spawn("-m", "tests.storm", "--calls=4000", f"--late={HANG_S}", program=PYTHON, cwd=ROOT, text=True)
    report, errors = storm.communicate()
    assert (storm.returncode, "4,000 calls" in report) == (0, True), report + errors


def test_the_checks_notice_planted_faults(client, workspace):
    Path("ledgers").mkdir()
    job = client.run(["sh", JOB, "quick"]).job
    job = client.restart(job.id, until="never").job
    events, output = client.events(job.id).events, b"".join(client.iter_output(job.id, raw=True))

    def findings(job=job, events=events, output=output):
        return [
            *checks.events_follow_the_table(job, events),
            *checks.lines_come_once_and_in_order(output),
            *checks.output_matches_the_ledgers(job, events, output, workspace),
        ]

    assert findings() == []
    lines = output.splitlines(keepends=True)
    for index in range(len(lines)):
        assert findings(output=b"".join(lines[:index] + lines[index + 1 :]))
        assert findings(output=b"".join(lines[: index + 1] + lines[index:]))
    for kind in ("started", "queued", "ended"):
        assert findings(events=[event for event in events if event.kind != kind])
    assert findings(job=replace(job, state="killed"))
    twins = [replace(job, id=id_, name="web", live=True) for id_ in ("j1", "j2")]
    assert list(checks.names_are_unique(twins)) == ["2 live jobs are named web"]
    assert list(checks.inputs_are_typed_once([b"<1:1:token0>", b"<2:1:token0>"])) == ["token0 was typed 2 times"]
