"""Timing a process, and printing a table."""

import json
import os
import signal
import subprocess
import time
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
CONTENDERS, PEERS = HERE / "contenders", HERE.parent / ".peers"


@cache
def peer_environment():
    """The variables of the activated environment, so that activation is not timed."""
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    line = [os.environ.get("CONDA", "micromamba"), "run", "-p", PEERS, "python", "-c", show]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def timed(*line, env=None, cwd=None, patience=None):
    """Seconds from start to exit, and what was printed: None, if it outlasted our patience."""
    began, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    line = list(map(str, line))
    with subprocess.Popen(line, env=env, cwd=cwd, text=True, process_group=0, **pipes) as process:
        try:
            printed, errors = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            return patience, None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise RuntimeError(f"{line} failed:\n{printed[-2000:]}{errors[-2000:]}")
    return time.perf_counter() - began, printed


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def against(ratio, target, *, is_bound=False):
    """A bound comes from a peer that was stopped, so one under the target decides nothing."""
    miss = "" if ratio >= target else ", undecided" if is_bound else ", **missed**"
    return f"{'over ' * is_bound}{ratio:,.1f}× (target {target}×{miss})"
