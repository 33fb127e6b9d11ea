"""Time and peak memory as rows and groups grow. Each fit runs in a process of its own."""

import resource
import sys
import time

import numpy as np
import workloads
from measure import print_header, print_row, timed

from analysis import fit

MODELS = {
    "Varying intercept": ("y ~ x0 + u0 + (1 | g)", "normal"),
    "Varying slope": ("y ~ v + u0 + (v | g)", "normal"),
    "Three levels": ("y ~ v + u0 + (1 | state/g)", "normal"),
    "Binary": ("high ~ v + u0 + (1 | g)", "binomial"),
    "Poisson": ("count ~ v + u0 + (1 | g)", "poisson"),
    "Negative binomial": ("count ~ v + u0 + (1 | g)", "negative-binomial"),
}
SIZES = (1_000_000, 10_000_000)
# Through a shell, or the process would inherit this one's peak memory.
ALONE = ("sh", "-c", '"$@" && true', "sh", sys.executable, __file__)


def run():
    print_header("Model", "Method", *(f"{rows:,} rows" for rows in SIZES))
    for name in MODELS:
        for method in ("ml", "laplace"):
            print_row(name, method, *(timed(*ALONE, name, method, n)[1].strip() for n in SIZES))


if __name__ == "__main__":
    (formula, family), method, count = MODELS[sys.argv[1]], sys.argv[2], int(sys.argv[3])
    rows = workloads.simulated(count, count // 100, slope_sd=0.3)
    # A continuous predictor, so that no two rows or groups can be merged.
    rows = rows.assign(v=rows.x0 + (rows.index % 997) / 2000, high=rows.y > 1, state=rows.g // 50)
    rows["count"] = np.random.default_rng(0).poisson(np.exp(rows.y / 2))
    began = time.perf_counter()
    fit(formula, rows, family=family, method=method).summary()
    unit = 1 if sys.platform == "darwin" else 1024
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(f"{time.perf_counter() - began:.2f} s, {gigabytes:.2f} GB")
