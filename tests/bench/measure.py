"""Measures a command's wall time or, in a separate run, the peak resident memory of its process tree."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from resource import getpagesize

Process = subprocess.Popen[bytes]


class BenchmarkError(Exception):
    """A job failed, or produced an incorrect result."""


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    output: Path
    stdin_path: str | None = None  # a file to pipe to stdin
    writes_output_itself: bool = False
    worker: Sequence[str] = ()  # worker command, started once `port` accepts connections
    port: int = 0

    def run_timed(self, monitor_processes: Callable[[list[Process]], None] | None = None) -> float:
        self.output.unlink(missing_ok=True)
        with ExitStack() as stack:
            stderr_file = stack.enter_context(tempfile.TemporaryFile())
            stdout = stderr_file if self.writes_output_itself else stack.enter_context(open(self.output, "wb"))
            start = time.perf_counter()
            stdin = None
            if self.stdin_path:
                stdin = stack.enter_context(subprocess.Popen(["cat", self.stdin_path], stdout=subprocess.PIPE)).stdout
            main_process = subprocess.Popen(
                self.arguments, stdin=stdin or subprocess.DEVNULL, stdout=stdout, stderr=stderr_file
            )
            processes = [main_process]
            if self.worker and wait_for_listener(main_process, self.port):
                processes.append(stack.enter_context(subprocess.Popen(self.worker, stdin=subprocess.DEVNULL)))
            if monitor_processes:
                monitor_processes(processes)
            status = main_process.wait()
            elapsed = time.perf_counter() - start
            if status:
                stderr_file.seek(0)
                raise BenchmarkError(
                    f"{self.output.stem}: exit {status}: {stderr_file.read().decode(errors='replace').strip()}"
                )
        return elapsed

    def measure_peak_mib(self) -> float:
        samples = [0]

        def monitor_processes(processes: list[Process]) -> None:
            while processes[0].poll() is None:
                samples.append(sum(get_resident_bytes(process.pid) for process in processes))
                time.sleep(0.001)

        self.run_timed(monitor_processes)
        return max(samples) / 2**20


def get_resident_bytes(pid: int) -> int:
    """Returns the resident set size of `pid` and its descendants. Shared pages are counted once per process."""
    total = 0
    with suppress(OSError):  # the process may exit at any time
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * getpagesize()
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(get_resident_bytes(int(child)) for child in children.read_text().split())
    return total


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_listener(process: Process, port: int) -> bool:
    while process.poll() is None:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True
        time.sleep(0.0005)
    return False
