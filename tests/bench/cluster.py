"""Runs a job on one-slot workers over loopback TCP, and measures what it costs the coordinator."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from measure import BenchmarkError, Command, find_free_port

WORKER_COUNT = 16


@dataclass(frozen=True, order=True)
class ClusterCost:
    total_seconds: float  # user and system time of every process
    coordinator_seconds: float
    busy_worker_count: int
    partition_count: int
    network_bytes: int
    shuffle_bytes: int


def wait_for_cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    """Returns the CPU time of `process` and of the children that it reaped."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime


def measure_cluster_cost(command: Command, build: Path, is_shuffle_enabled: bool) -> ClusterCost:
    key, stats = command.output.with_name("key"), command.output.with_name("stats.json")
    if not key.exists():
        subprocess.run([build / "sumac", "keygen", key], capture_output=True, check=True)
    endpoint = [f"tcp://127.0.0.1:{find_free_port()}", "--key", str(key)]
    worker = [str(build / "sumac-worker"), "--connect", *endpoint, "--root", os.getcwd(), "--slots", "1"]
    with ExitStack() as stack:
        workers = [subprocess.Popen([*worker, "--name", f"host{index}"]) for index in range(WORKER_COUNT)]
        for process in workers:
            stack.callback(process.terminate)
        time.sleep(0.5)  # the workers are waiting when the job starts
        stdin = None
        if command.stdin_path:
            stdin = stack.enter_context(subprocess.Popen(["cat", command.stdin_path], stdout=subprocess.PIPE)).stdout
        coordinator = subprocess.Popen(
            [*command.arguments, "--listen", *endpoint, "--stats", str(stats), "-q"],
            stdin=stdin or subprocess.DEVNULL,
            stdout=stack.enter_context(command.output.open("wb")),
            env=os.environ | ({} if is_shuffle_enabled else {"SUMAC_SHUFFLE_BYTES": "0"}),
        )
        coordinator_seconds = wait_for_cpu_seconds(coordinator)
        if coordinator.returncode:
            raise BenchmarkError(f"{command.output.stem}: exit {coordinator.returncode}")
        time.sleep(0.3)  # a worker that never joined is still waiting
        for process in workers:
            os.kill(process.pid, signal.SIGTERM)
        total_seconds = coordinator_seconds + sum(map(wait_for_cpu_seconds, workers))
    counts = json.loads(stats.read_text())
    return ClusterCost(
        total_seconds,
        coordinator_seconds,
        sum(entry["partitions"] > 0 for entry in counts["workers"]),
        counts["partitions"],
        counts["network_bytes"],
        counts.get("shuffle_bytes", 0),
    )
