"""Runs a test's command in its own process group, kills the group afterwards, and collects sanitizer reports."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO


@dataclass
class TestCounts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    messages: list[str] = field(default_factory=list)

    def add(self, other: "TestCounts") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped


Test = tuple[str, Callable[[], TestCounts]]


class TestFailure(Exception):
    """Raised when a test fails. The message gives the reason."""


@dataclass(frozen=True)
class ProcessResult:
    status: int
    stdout: str
    stderr: str


class PipeReader(threading.Thread):
    """Reads `pipe` to end of file in a background thread."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self.pipe, self.data = pipe, b""
        self.start()

    def run(self) -> None:
        assert self.pipe
        with self.pipe:
            self.data = self.pipe.read()

    def get_text(self) -> str:
        self.join(30)
        if self.is_alive():
            raise TestFailure("a process still holds the output pipe open 30 s after the command exited")
        # With errors="replace", an invalid byte would compare equal to an expected U+FFFD.
        return self.data.decode(errors="surrogateescape")


def run_command(
    command: Sequence[str | Path], directory: str | Path, environment: Mapping[str, str], timeout_seconds: int
) -> ProcessResult:
    with tempfile.TemporaryDirectory(prefix="sumac-test-") as directory_name:
        report_directory = Path(directory_name)
        # Reports go to files, because a worker's exit status and stderr may never reach the test.
        log_option = f"log_path={report_directory}/report"
        sanitizer_options = {
            "ASAN_OPTIONS": f"{log_option}:allocator_may_return_null=1",
            "UBSAN_OPTIONS": f"{log_option}:print_stacktrace=1",
        }
        process = subprocess.Popen(
            command,
            cwd=directory,
            env={**os.environ, **sanitizer_options, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        stdout, stderr = PipeReader(process.stdout), PipeReader(process.stderr)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout_seconds)
        status = process.returncode
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        stdout_text, stderr_text = stdout.get_text(), stderr.get_text()
        for report in report_directory.glob("report.*"):
            if text := report.read_text(errors="replace"):
                raise TestFailure(f"sanitizer report:\n{text[:4000]}")
        if status is None:
            raise TestFailure(f"timed out after {timeout_seconds} s\n{stderr_text[-2000:]}")
        return ProcessResult(status, stdout_text, stderr_text)
