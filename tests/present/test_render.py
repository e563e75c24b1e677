from dataclasses import replace

from prockeep.present.audience import Audience
from prockeep.present.brief import render


def test_output_that_the_fleet_lacks_is_not_said_to_have_been_stored(client):
    job = client.run("echo hi; exit 1").job
    for result in (client.logs(job.id), client.why(job.id)):
        here = replace(result, dropped_bytes=3)
        there = replace(here, job=replace(job, id=f"a/{job.id}", host="a"))
        assert "3 bytes are no longer stored" in render(here, Audience.MCP, "", {})
        assert "3 bytes are not in the fleet" in render(there, Audience.MCP, "", {})
    for options in ({}, {"count": True}, {"group_by": "template"}):
        found = replace(client.search("hi", **options), dropped_bytes=3)
        assert "3 bytes are no longer stored" in render(found, Audience.MCP, "search", {})
        assert "3 bytes are not in the fleet" in render(found, Audience.MCP, "search", {"fleet": True})
