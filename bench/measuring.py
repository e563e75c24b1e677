"""Medians, the printed table, and scratch homes."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from prockeep import Client
from prockeep.system.process import ProcessRole

BIN = Path(sys.executable).parent
_IDLE_CPU_S = 0.05  # in a second


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(repeats: int, *works: Callable[[], object]) -> list[float]:
    """The works take turns, so that a busy moment of the machine meets them all."""
    rounds = [[timed(work) for work in works] for _ in range(repeats + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds >= 0.1 else 1}f} ms"


def row(work: str, ours: str, baseline: str = "", ratio: str = "") -> None:
    print(f"| {work} | {ours} | {baseline} | {ratio} |", flush=True)


def compare(work: str, ours: float, name: str, baseline: float) -> None:
    ratio = f"{ours / baseline:.1f}x" if ours > 0.9 * baseline else f"{baseline / ours:.1f}x faster"
    row(work, ms(ours), f"{name}: {ms(baseline)}", ratio)


@contextmanager
def scratch_client(settings: str = "") -> Iterator[Client]:
    with tempfile.TemporaryDirectory(prefix="prockeep-bench-") as home:
        Path(home, "config.toml").write_text(settings)
        client = Client(home)
        client.run(["true"])
        try:
            yield client
        finally:
            client.stop(all=True, everywhere=True, grace=0)
            client.daemon("stop")


def supervisor_of(client: Client) -> psutil.Process:
    return psutil.Process(client.daemon().pid)


def own_processes(client: Client) -> list[psutil.Process]:
    """Those that stay, with the supervisor first. Its forks bear its name for a moment, and its workers come and go."""
    supervisor, staying = supervisor_of(client), (ProcessRole.FORK_SERVER, ProcessRole.KEEPER)
    return [supervisor, *(each for each in supervisor.children(recursive=True) if _name(each) in staying)]


def cpu_s(processes: list[psutil.Process]) -> float:
    """With that of the first one's children, which are a supervisor's workers, whether they run or have ended."""
    first = processes[0]
    ended = first.cpu_times().children_user + first.cpu_times().children_system
    return ended + sum(map(_process_cpu_s, (*processes, *_workers(first))))


def _process_cpu_s(process: psutil.Process) -> float:
    """Read Linux's clock of a process. It counts nanoseconds, and also those of threads that have ended."""
    with suppress(OSError):  # a worker that has ended counts among its parent's children
        return time.clock_gettime(~process.pid << 3 | 2)
    return 0.0


def bytes_written(processes: list[psutil.Process]) -> int:
    """To files, pipes and sockets alike, and with those of the first one's workers."""
    written = sum(each.io_counters().write_chars for each in processes)
    for worker in _workers(processes[0]):
        with suppress(psutil.NoSuchProcess):  # Linux then counts its bytes as its parent's
            written += worker.io_counters().write_chars
    return written


def _name(process: psutil.Process) -> str:
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def _workers(supervisor: psutil.Process) -> list[psutil.Process]:
    return [each for each in supervisor.children() if _name(each) == ProcessRole.WORKER]


def workers_of(client: Client) -> list[psutil.Process]:
    return _workers(supervisor_of(client))


def await_index(client: Client) -> None:
    """Wait for the indexing and packing that follow capture. A worker leaves once it has nothing to do."""
    supervisor, used = supervisor_of(client), -1.0
    while workers_of(client) or cpu_s([supervisor]) - used > _IDLE_CPU_S:
        used = cpu_s([supervisor])
        time.sleep(1)


def peak_memory(client: Client) -> float:
    """Of the supervisor's whole life, in MB."""
    status = Path(f"/proc/{client.daemon().pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
