# shellcheck shell=bash
# run_case LINE... runs the case that consists of the LINEs. Prints "passed", or the start of the failure message.
run_case() {
    printf '%s\n' '=== name' "$@" >inner.txt
    PYTHONPATH=$DATA/../harness python3 -B - <<'END'
import os, re
from pathlib import Path
from cases import TestFailure, load_cases
try:
    load_cases(Path("inner.txt").resolve())[0].run_setting("", "", Path(os.environ["SUMAC"]))
    print("passed")
except (TestFailure, SystemExit) as error:
    print(re.split("[:\n]", str(error).removeprefix("[] ").removeprefix("inner: name: "))[0])
END
}
