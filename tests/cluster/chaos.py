"""Runs one job COUNT times, on real workers in three network namespaces, under seeded fault injection.

Each run's output must be identical to a local run's. The seed determines the faults, but not their timing.
Three runs in four have no fault until their workers fetch from one another.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

BUILD, STATE = Path(os.environ["BUILD"]), Path(os.environ["STATE"])
HOSTS = ["web1", "web2", "bare"]
INPUT, KEY, OUTPUT, STATS = (STATE / name for name in ("chaos.csv", "chaos.key", "chaos-out.csv", "chaos.json"))
COORDINATOR_PORT = 7400
ENDPOINT_ARGUMENTS = [f"tcp://10.77.0.254:{COORDINATOR_PORT}", "--key", str(KEY)]
QUERIES = [
    ["group", "--by", "country", "--agg", "count(*), sum(total), count(distinct customer), median(total), last(note)"],
    ["group", "--by", "sku,channel", "--agg", "sum(units), first(order_id), stddev(total)", "--rollup"],
    ["sql", f"SELECT order_id, note FROM '{INPUT}' WHERE units > 1"],
]
SHUFFLED_QUERIES = [
    ["group", "--by", "order_id,sku", "--agg", "sum(total) as s, last(note)", "--order-by", "s desc", "--limit", "900"],
    ["group", "--by", "country", "--agg", "count(distinct order_id), count(distinct total), median(total)"],
    ["group", "--by", "customer,sku", "--agg", "first(order_id), sum(total)", "--rollup"],
    [
        "sql",
        f"SELECT n, sum(s) FROM (SELECT count(*) n, sum(total) s FROM '{INPUT}' GROUP BY customer, sku) GROUP BY 1",
    ],
    ["sql", f"SELECT order_id, sum(total) OVER (PARTITION BY customer ORDER BY sku) s FROM '{INPUT}' QUALIFY s > 9000"],
]
# Three kills could hit the same partition, which would exceed its retry limit and fail the job.
MAX_KILLS = 2
TIMEOUT_SECONDS = 120


def build_command(query: list[str]) -> list[str]:
    return [str(BUILD / "sumac"), *query, *([] if query[0] == "sql" else [str(INPUT)]), "-q", "-o", str(OUTPUT)]


def set_link_state(host: str, state: str) -> None:
    subprocess.run(["ip", "link", "set", host, state], check=True)


def send_signal(pid: int, signal_number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal_number)


class ChaosRun:
    def __init__(self, seed: int, fault_counts: Counter[str], awaits_shuffle: bool) -> None:
        self.awaits_shuffle = awaits_shuffle
        self.random = random.Random(seed)
        self.fault_counts = fault_counts
        self.kill_count = 0
        self.reliable_host = self.random.choice(HOSTS)  # its faults are always transient
        self.recoveries: list[tuple[float, Callable[[], None]]] = []
        self.supervisors: dict[str, subprocess.Popen[bytes]] = {}

    def start_workers(self, host: str) -> None:
        # Without --root, the input is streamed to them.
        root = ["--root", str(STATE)] if self.random.random() < 0.5 else []
        worker = [str(BUILD / "sumac-worker"), "--connect", *ENDPOINT_ARGUMENTS, "--name", host, "--slots", "2", *root]
        self.supervisors[host] = subprocess.Popen(["ip", "netns", "exec", host, *worker], start_new_session=True)

    def schedule_recovery(self, host: str, recover: Callable[[], None]) -> None:
        is_permanent = host != self.reliable_host and self.random.random() < (0.05 if self.awaits_shuffle else 0.2)
        self.recoveries.append(
            (time.monotonic() + (TIMEOUT_SECONDS if is_permanent else self.random.uniform(0, 0.4)), recover)
        )

    def is_shuffling(self) -> bool:
        """Returns true if a worker has an established connection whose remote port is not the coordinator's."""
        tables = (Path(f"/proc/{supervisor.pid}/net/tcp").read_text() for supervisor in self.supervisors.values())
        sockets = [line.split() for table in tables for line in table.splitlines()[1:]]
        return any(fields[3] == "01" and int(fields[2].split(":")[1], 16) != COORDINATOR_PORT for fields in sockets)

    def inject_fault(self) -> None:
        host, fault = self.random.choice(HOSTS), self.random.choice(["kills", "stops", "disconnects"])
        if host not in self.supervisors:
            self.start_workers(host)
            return
        pid = self.supervisors[host].pid
        slot_pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        if not slot_pids or (fault == "kills" and self.kill_count == MAX_KILLS):
            return
        slot_pid = int(self.random.choice(slot_pids))
        self.fault_counts[fault + " in a shuffle" * self.awaits_shuffle] += 1
        if fault == "kills":
            self.kill_count += 1
            send_signal(slot_pid, signal.SIGKILL)
        elif fault == "stops":
            send_signal(slot_pid, signal.SIGSTOP)
            self.schedule_recovery(host, lambda: send_signal(slot_pid, signal.SIGCONT))
        else:
            set_link_state(host, "down")
            self.schedule_recovery(host, lambda: set_link_state(host, "up"))

    def run_due_recoveries(self, now: float) -> None:
        for due_time, recover in self.recoveries:
            if due_time <= now:
                recover()
        self.recoveries = [(due_time, recover) for due_time, recover in self.recoveries if due_time > now]

    def run_job(self, query: list[str]) -> int | None:
        """Returns the job's exit status, or None if it hung."""
        size = self.random.choice(["64K", "256K", "1M"])
        options = ["--listen", *ENDPOINT_ARGUMENTS, "--partition-size", size, "--stats", str(STATS)]
        environment = os.environ | ({"SUMAC_SHUFFLE_BYTES": "1"} if self.awaits_shuffle else {})
        job = subprocess.Popen([*build_command(query), *options], stdin=subprocess.DEVNULL, env=environment)
        for host in HOSTS if self.awaits_shuffle else [self.reliable_host]:
            self.start_workers(host)
        with suppress(OSError):  # the workers have exited
            while self.awaits_shuffle and job.poll() is None and not self.is_shuffling():
                time.sleep(0.005)
        deadline, remaining_faults = time.monotonic() + TIMEOUT_SECONDS, self.random.randint(6, 14)
        while job.poll() is None and time.monotonic() < deadline:
            time.sleep(self.random.uniform(0, 0.08))
            if (remaining_faults := remaining_faults - 1) >= 0:
                self.inject_fault()
            self.run_due_recoveries(time.monotonic())
        status = job.poll()
        job.kill()
        job.wait()
        self.run_due_recoveries(float("inf"))
        for supervisor in self.supervisors.values():
            send_signal(-supervisor.pid, signal.SIGKILL)
            supervisor.wait()
        return status


def configure_rate_limit(action: str) -> None:
    """Adds or deletes (`action`) a rate limit on each link, so that a job runs long enough for fault injection."""
    limit = ["tbf", "rate", "40mbit", "burst", "64kb", "latency", "100ms"] if action == "add" else []
    for host in HOSTS:
        subprocess.run(["tc", "-n", host, "qdisc", action, "dev", "eth0", "root", *limit], check=True)


def compute_expected_output(query: list[str]) -> bytes:
    subprocess.run(build_command(query), check=True)
    return OUTPUT.read_bytes()


def main() -> int:
    count, first_seed = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    INPUT.write_bytes(subprocess.check_output([BUILD / "tests/bench-generate", "sales", "250000", "1"]))
    subprocess.run([BUILD / "sumac", "keygen", KEY], capture_output=True, check=True)
    expected_outputs = {tuple(query): compute_expected_output(query) for query in QUERIES + SHUFFLED_QUERIES}
    fault_counts: Counter[str] = Counter()
    failed = retries = 0
    configure_rate_limit("add")
    for seed in range(first_seed, first_seed + count):
        queries = SHUFFLED_QUERIES if seed % 4 else QUERIES
        query = queries[seed % len(queries)]
        OUTPUT.unlink(missing_ok=True)
        status = ChaosRun(seed, fault_counts, queries is SHUFFLED_QUERIES).run_job(query)
        if status == 0 and OUTPUT.read_bytes() == expected_outputs[tuple(query)]:
            retries += json.loads(STATS.read_text())["retries"]
        else:
            failed += 1
            print(f"FAILED seed {seed}: {'hung' if status is None else f'exit {status}' if status else 'wrong output'}")
    configure_rate_limit("del")
    summary = ", ".join(f"{number} {fault}" for fault, number in sorted(fault_counts.items()))
    print(f"{summary}; {retries} partitions were retried", file=sys.stderr)
    print(f"{count - failed} passed, {failed} failed")
    return int(failed > 0 or not fault_counts)


if __name__ == "__main__":
    sys.exit(main())
