"""`ml` and `reml` beside lme4, glmmTMB and mixedlm, each timed inside its own process.

All use Laplace's approximation where the likelihood is not exact.
"""

import math
import statistics
import time

import workloads
from measure import CONTENDERS, against, peer_environment, print_header, print_row, timed

from analysis import fit

TARGET = 2
SAME = 0.05  # in log likelihood. A peer further below ours has not reached the maximum
SECONDS = 1.5  # each contender repeats its fit for about this long
PEERS = {
    "lme4": ("Rscript", CONTENDERS / "with_r.R", "lme4"),
    "glmmTMB": ("Rscript", CONTENDERS / "with_r.R", "glmmTMB"),
    "mixedlm": ("python", CONTENDERS / "with_mixedlm.py"),
}


def run(folder, work, patience):
    print_header("Work", "Method", "Ours (ms)", *PEERS, "Against the fastest")
    for name, (load, family) in work.items():
        (rows := load()).to_csv(data := folder / "rows.csv", index=False)
        for method in ("ml", "reml")[: 1 + (family == "normal")]:
            ours, value = measure(rows, family, method)
            cells, best = [], math.inf
            for line in PEERS.values():
                line = (*line, workloads.right_side(rows), family, method, data, SECONDS)
                printed = timed(*line, env=peer_environment(), patience=patience)[1]
                if printed is None:
                    cells.append("stopped")
                    continue
                seconds, theirs = map(float, printed.split())
                if theirs > value + SAME:
                    raise RuntimeError(f"{name}: {value} here, but {theirs} from {line}.")
                cells.append(f"{1000 * seconds:,.1f}" + " (short)" * (not theirs > value - SAME))
                best = min(best, seconds)
            ratio = against(best / ours, TARGET) if best < math.inf else "no peer finished"
            print_row(name, method, f"{1000 * ours:,.1f}", *cells, ratio)


def measure(rows, family, method):
    """The median seconds, and the log likelihood."""
    formula = workloads.formula(rows)
    options = {"trials": "n" if "n" in rows else None, "nodes": None if family == "normal" else 1}
    seconds = []
    while sum(seconds) < SECONDS:
        began = time.perf_counter()
        value = fit(formula, rows, family=family, method=method, **options).log_likelihood
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), value
