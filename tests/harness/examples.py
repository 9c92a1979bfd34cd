"""The manual's examples: fenced `console` blocks, in which `$ ` starts a command and the rest is its output.

A page's commands run in order, in one copy of docs/samples. A command runs under `set -e -o pipefail` and must
exit with status 0, unless it redirects stderr with `2>&1`.
"""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cases import TIMEOUT_SECONDS, format_diff
from process import TestCounts, run_command


@dataclass
class Example:
    command: str
    output: str = ""
    is_incomplete: bool = True  # the command continues on the next line


def is_incomplete_command(command: str) -> bool:
    syntax_errors = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True, check=False).stderr
    return bool(syntax_errors) or command.endswith("\\\n")


def load_examples(page: Path) -> list[Example]:
    examples: list[Example] = []
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL):
        for line in block.splitlines(keepends=True):
            if line.startswith("$ "):
                examples.append(Example(line[2:]))
            elif examples[-1].is_incomplete:
                examples[-1].command += line
            else:
                examples[-1].output += line
                continue
            examples[-1].is_incomplete = is_incomplete_command(examples[-1].command)
    return examples


def check_examples(page: Path, samples_directory: Path, build_directory: Path) -> TestCounts:
    counts = TestCounts()
    with tempfile.TemporaryDirectory(prefix="sumac-examples-") as directory:
        shutil.copytree(samples_directory, directory, dirs_exist_ok=True)
        for example in load_examples(page):
            command = ["bash", "-e", "-o", "pipefail", "-c", example.command]
            result = run_command(
                command, directory, {"PATH": f"{build_directory}:{os.environ['PATH']}"}, TIMEOUT_SECONDS
            )
            output_matches = result.stdout.rstrip("\n") == example.output.rstrip("\n")
            if output_matches and (result.status == 0 or "2>&1" in example.command):
                counts.passed += 1
            else:
                counts.failed += 1
                diff = format_diff(example.output, result.stdout)
                counts.messages.append(f"$ {example.command}exit status {result.status}\n{diff}\n{result.stderr}")
    return counts
