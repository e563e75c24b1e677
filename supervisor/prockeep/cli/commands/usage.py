"""`usage`."""

import shutil
from collections.abc import Callable
from typing import Any

from prockeep.cli import console, views
from prockeep.cli.declarations import command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.results.runs import Usage
from prockeep.model.units import format_size
from prockeep.present import phrases
from prockeep.present.one_job import NO_SAMPLES, times_of
from prockeep.present.plots import bars, columns

_HEIGHT = 6
_AXIS_WIDTH = 9
_WIDEST = 100


@command(job_argument(), *flags(requests.UsageQuery, "everywhere"))
def usage(invocation: Invocation, job: str, **options: Any) -> None:
    """Plot the CPU and memory of a job's whole tree.

    \b
    Example:
      prockeep usage web
      prockeep --db night.db usage j7
    """
    result = invocation.client.usage(job, **options)
    invocation.show(result, lambda: f"{views.summary(result.job)}\n{_plots(result)}")


def _plots(result: Usage) -> str:
    if not (samples := result.samples):
        return f"{NO_SAMPLES}\n"
    times, width = times_of(result), max(10, min(shutil.get_terminal_size().columns - _AXIS_WIDTH - 1, _WIDEST))
    cpu = columns(times, [each.cpu_percent for each in samples], width)
    memory = columns(times, [each.rss_bytes for each in samples], width)
    first, last = views.local_time(samples[0].time), views.local_time(samples[-1].time)
    return (
        _plot("CPU", cpu, max(*cpu, 100), "{:.0f}%".format)
        + _plot("Memory of its whole tree", memory, max(memory), format_size)
        + f"{'':{_AXIS_WIDTH}}{first} {last:>{max(0, width - len(first) - 1)}}\n"
        + (f"\nMemory: {peak}\n" if (peak := phrases.peak(result.peak_memory)) else "")
    )


def _plot(title: str, values: list[float], top: float, as_text: Callable[[float], str]) -> str:
    labels = [as_text(top), *[""] * (_HEIGHT - 2), as_text(0)]
    rows = zip(labels, bars(values, top, _HEIGHT), strict=True)
    heading = console.paint(
        f"{title}: {as_text(max(values))} in the highest sample, {as_text(values[-1])} at the end", "bold"
    )
    return f"\n{heading}\n" + "".join(f"{label:>{_AXIS_WIDTH - 2}} │{row.rstrip()}\n" for label, row in rows)
