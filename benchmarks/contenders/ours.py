"""Usage: ours.py FAMILY METHOD DATA OUT. Every contender saves its draws of the same parameters."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from analysis import fit, priors

family, method, data, out = sys.argv[1:]
rows, prior = pd.read_csv(data), priors.FLAT
if "race" in rows:
    prior = priors.Prior(priors.Flat(), priors.Wishart.from_odds(10, 3))
formula, trials = Path(data).with_suffix(".formula").read_text(), "n" if "n" in rows else None
fitted = fit(formula, rows, family=family, trials=trials, prior=prior, method=method)
draws = fitted.draws.filter(regex=r"^(?!cor\()").to_numpy()
draws = draws.reshape(fitted.diagnostics.get("chains", 1), -1, draws.shape[1])
np.savez(out, draws=draws, effective=fitted.diagnostics["effective_draws"])
