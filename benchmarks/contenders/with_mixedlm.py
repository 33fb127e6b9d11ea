"""Usage: with_mixedlm.py RIGHT-SIDE FAMILY METHOD DATA SECONDS. It prints as with_r.R does."""

import statistics
import sys
import time

import mixedlm
import pandas as pd

right, family, method, data, enough = sys.argv[1:]
rows = pd.read_csv(data)
formula = f"{'y / n' if 'n' in rows else 'y'} ~ {right}"


def once():
    if family == "normal":
        return mixedlm.lmer(formula, rows, REML=method == "reml")
    kind = getattr(mixedlm.families, family.title())()
    return mixedlm.glmer(formula, rows, kind, offset=rows.o.to_numpy() if "o" in rows else None)


seconds = []
while sum(seconds) < float(enough):
    began = time.perf_counter()
    value = float(once().logLik())
    seconds.append(time.perf_counter() - began)
print(statistics.median(seconds), value)
