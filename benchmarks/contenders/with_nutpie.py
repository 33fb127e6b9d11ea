"""Usage: with_nutpie.py FAMILY FORM DATA OUT."""

import sys

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

family, form, data, out = sys.argv[1:]
rows = pd.read_csv(data)
groups, g, y = rows.groupby("g").first(), rows.g.to_numpy() - 1, rows.y.to_numpy()


def effect(name, mean, sd, size):
    if form == "centred":
        return pm.Normal(name, mean, sd, shape=(size,))
    return mean + sd * pm.Normal(name, shape=(size,))


def multilevel():
    count = (family == "normal") + len(rows.filter(regex="^[gsac]").columns)
    beta = pm.Flat("beta", shape=1 + len(rows.filter(regex="^[uxs]").columns))
    every = pm.HalfFlat("sd", shape=count)
    sds, slopes = (every[k] for k in range(count)), (beta[k] for k in range(1, 99))
    sigma = next(sds) if family == "normal" else None
    sd, slope_sd = next(sds), next(sds) if "s" in rows else None
    line, eta = beta[0], np.asarray(rows.get("o", 0))
    for _, u in groups.filter(regex="^u").items():
        line = line + next(slopes) * u.to_numpy()
    for _, x in rows.filter(regex="^x").items():
        eta = eta + next(slopes) * x.to_numpy()
    for name, labels in groups.filter(regex="^a").items():
        line = line + effect(name, 0, next(sds), labels.max())[labels.to_numpy() - 1]
    for name, labels in rows.filter(regex="^c").items():
        eta = eta + effect(name, 0, next(sds), labels.max())[labels.to_numpy() - 1]
    alpha = effect("alpha", line, sd, len(groups))
    eta = eta + alpha[g]
    if "s" in rows:
        rho = pm.Uniform("rho", -1, 1)
        mean = next(slopes) + rho * slope_sd / sd * (alpha - line)
        slope = effect("slope", mean, slope_sd * pt.sqrt(1 - rho**2), len(groups))
        eta = eta + slope[g] * rows.s.to_numpy()
    if family == "normal":
        pm.Normal("y", eta, sigma, observed=y)
    elif family == "binomial":
        pm.Bernoulli("y", logit_p=eta, observed=y)
    else:
        pm.Poisson("y", pt.exp(eta), observed=y)


def census():
    beta, x = pm.Flat("beta", shape=6), rows.x.to_numpy()
    # Bartlett's decomposition: PyMC's own Wishart cannot be sampled by NUTS.
    root = pt.diag(pt.sqrt(pm.ChiSquared("diagonal", np.array([3, 2, 1]))))
    root = np.sqrt(30.451) * root[np.tril_indices(3, -1)].set(pm.Normal("below", shape=3))
    pm.Deterministic("sd", pt.sqrt(pt.diag(pt.linalg.inv(root @ root.T))))
    log_odds = pm.Flat("log_odds", shape=(len(x) // 3, 3))
    standard = (log_odds - beta[:3] - beta[3:] * x[::3, None]) @ root
    pm.Potential("states", len(x) // 3 * pt.log(pt.diag(root)).sum() - (standard**2).sum() / 2)
    pm.Binomial("y", rows.n.to_numpy(), logit_p=log_odds.ravel(), observed=y)


with pm.Model() as graph:
    (census if "race" in rows else multilevel)()
compiled = nutpie.compile_pymc_model(graph)
draws = nutpie.sample(compiled, draws=2000, chains=2, seed=0, progress_bar=False).posterior
np.savez(out, draws=np.concatenate([draws["beta"], draws["sd"]], -1))
