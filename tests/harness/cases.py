"""End-to-end cases, from text files of this form. Lines before the first case are comments.

    === name
    a bash script, run in an empty directory under `set -e -o pipefail`
    --- [any-order] [exit N] [once] [unsanitized]
    the expected stdout
    --- stderr
    substrings that stderr must contain, one per line, compared case-insensitively
    --- not-stderr
    substrings that stderr must not contain

A case runs under each of SETTINGS, and must print the same bytes every time. `sumac` is a function that appends
the setting's options, $SUMAC is the path of the program, and $DATA is tests/data. A case with larger inputs sets
PARTITION_SIZE, in bytes, for the setting with small partitions.

stdout is compared byte for byte, including quotes and the final newline. Blank lines after the expected stdout only
separate cases. The cell `~0.3` matches a number with a relative tolerance of 1e-12, and `~500±2%` sets the tolerance.
any-order: the lines after the first may be in any order. once: one run, with no options appended.
unsanitized: skipped under the sanitizers, for a case that limits or measures memory.

`set -e` ignores `! command`, so it is rejected: write `command || echo "exit $?"` and expect that line. It also
ignores a failure on the left of `&&`, so write two commands. A failure in a subshell, such as `$(...)`, `<(...)` or a
background function, fails the case unless its status is the case's expected exit status or that of SIGPIPE.
"""

import difflib
import math
import re
import signal
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from process import ProcessResult, TestCounts, TestFailure, run_command

# Variables to export, and options to append.
SETTINGS = [
    ("SUMAC_SIMD=avx2", "--workers 1"),
    ("", "--workers 3 --partition-size ${PARTITION_SIZE:-7}"),
    ("SUMAC_SIMD=portable", "--workers 1"),
]
TIMEOUT_SECONDS = 120
FLAGS_PATTERN = r"((any-order|exit \d+|once|unsanitized)( |$))*"
NEGATED_COMMAND_PATTERN = r"(^|[;&|{]|(?<!\()\(|\b(do|then|else)\s)\s*!\s"
# Bash discards the exit status of most command and process substitutions, so the ERR trap logs subshell failures.
SHELL_OPTIONS = (
    "set -eE -o pipefail; shopt -s inherit_errexit; "
    """trap 'echo "$? $BASH_SUBSHELL $BASH_COMMAND" >>"$FAILURE_LOG"' ERR"""
)
SIGPIPE_STATUS = 128 + signal.SIGPIPE


def cell_matches(expected: str, actual: str) -> bool:
    approximation = re.fullmatch(r"~([-+\d.e]+)(?:±([\d.]+)%)?", expected)
    if not approximation:
        return expected == actual
    tolerance = float(approximation[2]) / 100 if approximation[2] else 1e-12
    try:
        return math.isclose(float(actual), float(approximation[1]), rel_tol=tolerance)
    except ValueError:
        return False


def output_matches(expected: str, actual: str, is_any_order: bool) -> bool:
    """Splits at every comma and newline without unquoting, so the empty string `""` differs from NULL."""

    def split_tokens(text: str) -> list[str]:
        lines = re.findall(r".*\n|.+", text)
        if is_any_order:
            lines[1:] = sorted(lines[1:])
        return re.split(r"([,\n])", "".join(lines))

    expected_tokens, actual_tokens = split_tokens(expected), split_tokens(actual)
    return len(expected_tokens) == len(actual_tokens) and all(map(cell_matches, expected_tokens, actual_tokens))


def format_diff(expected: str, actual: str) -> str:
    lines = difflib.unified_diff(
        expected.split("\n")[:500], actual.split("\n")[:500], "expected", "actual", lineterm=""
    )
    return "\n".join(line[:300] for line in list(lines)[:40])


@dataclass
class Case:
    name: str
    data_directory: Path
    flags: str = ""
    sections: dict[str, str] = field(default_factory=dict)

    def find_syntax_error(self) -> str | None:
        if "stdout" not in self.sections:
            return "the line --- is missing"
        if not re.fullmatch(FLAGS_PATTERN, self.flags):
            return f"invalid flags {self.flags!r}"
        for line in self.sections["script"].splitlines():
            if re.search(NEGATED_COMMAND_PATTERN, line):
                return f'`set -e` ignores the negated command in {line!r}; write `command || echo "exit $?"`'
        return None

    def find_mismatch(self, result: ProcessResult, failure_log: str) -> str | None:
        expected_status = int(flag[1]) if (flag := re.search(r"exit (\d+)", self.flags)) else 0
        if result.status != expected_status:
            return f"exit status {result.status}, expected {expected_status}"
        for status, command in re.findall(r"^(\d+) [1-9]\d* (.*)", failure_log, re.MULTILINE):
            if int(status) not in (expected_status, SIGPIPE_STATUS):
                return f"exit status {status} in a subshell: {command}"
        expected = self.sections["stdout"].rstrip("\n")
        expected += "\n" if expected else ""
        if not output_matches(expected, result.stdout, "any-order" in self.flags):
            return f"wrong stdout\n{format_diff(expected, result.stdout)}"
        for section, is_expected, problem in ("stderr", True, "does not contain"), ("not-stderr", False, "contains"):
            for substring in self.sections.get(section, "").strip().splitlines():
                if (substring.lower() in result.stderr.lower()) != is_expected:
                    return f"stderr {problem} {substring!r}"
        return None

    def run_setting(self, variables: str, options: str, sumac: Path) -> str:
        """Runs the script with `variables` exported and `options` appended, checks the result, and returns stdout."""
        exports = f"export {variables}; " if variables else ""
        prologue = f'{SHELL_OPTIONS}; {exports}sumac() {{ "$SUMAC" "$@" {options}; }}'
        with (
            tempfile.TemporaryDirectory(prefix="sumac-case-") as directory,
            tempfile.NamedTemporaryFile("r", prefix="sumac-failures-", errors="replace") as failure_log,
        ):
            command = ["bash", "-c", f"{prologue}\n{self.sections['script']}"]
            environment = {"SUMAC": str(sumac), "DATA": str(self.data_directory), "FAILURE_LOG": failure_log.name}
            result = run_command(command, directory, environment, TIMEOUT_SECONDS)
            mismatch = self.find_mismatch(result, failure_log.read())
        if mismatch:
            raise TestFailure(f"[{f'{variables} {options}'.strip()}] {mismatch}\n{result.stderr[-2000:]}")
        return result.stdout

    def run_all_settings(self, sumac: Path, is_sanitized: bool) -> TestCounts:
        if is_sanitized and "unsanitized" in self.flags:
            return TestCounts(skipped=1)
        # Sanitized runs are slow, and the later settings cover all the code that the first does.
        settings = [("", "")] if "once" in self.flags else SETTINGS[is_sanitized:]
        first_output, *other_outputs = (self.run_setting(*setting, sumac) for setting in settings)
        for output in other_outputs:
            if output != first_output:
                raise TestFailure(f"the output depends on the setting\n{format_diff(first_output, output)}")
        return TestCounts(passed=1)


def load_cases(file: Path) -> list[Case]:
    cases: list[Case] = []
    section = ""
    for line in file.read_text(encoding="utf-8").split("\n"):
        if line.startswith("=== "):
            cases.append(Case(f"{file.stem}: {line[4:]}", file.parents[1] / "data"))
            section = "script"
        elif not cases:
            continue
        elif line != "---" and not line.startswith("--- "):
            cases[-1].sections[section] += line + "\n"
        elif section == "script":
            section, cases[-1].flags = "stdout", line[4:]
        elif (section := line[4:]) not in ("stderr", "not-stderr"):
            raise SystemExit(f"{cases[-1].name}: unknown section {line!r}")
        cases[-1].sections.setdefault(section, "")
    for case in cases:
        if error := case.find_syntax_error():
            raise SystemExit(f"{case.name}: {error}")
    return cases
