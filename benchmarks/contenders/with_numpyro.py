"""Usage: with_numpyro.py FAMILY FORM DATA OUT [sample]. With `sample`, ours runs the same model."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS

numpyro.set_host_device_count(2)
numpyro.enable_x64()
family, form, data, out, *by_sample = sys.argv[1:]
rows = pd.read_csv(data)
groups, g, y = rows.groupby("g").first(), rows.g.to_numpy() - 1, rows.y.to_numpy()


def effect(name, mean, sd):
    if form == "centred":
        return numpyro.sample(name, dist.Normal(mean, sd))
    return mean + sd * numpyro.sample(name, dist.Normal().expand(mean.shape))


def multilevel():
    u, x = groups.filter(regex="^u").to_numpy(), rows.filter(regex="^x").to_numpy()
    size = 1 + len(rows.filter(regex="^[uxs]").columns)
    count = (family == "normal") + len(rows.filter(regex="^[gsac]").columns)
    beta = numpyro.sample("beta", dist.ImproperUniform(dist.constraints.real, (), (size,)))
    sds = iter(numpyro.sample("sd", dist.ImproperUniform(dist.constraints.positive, (), (count,))))
    sigma = next(sds) if family == "normal" else None
    sd, slope_sd = next(sds), next(sds) if "s" in rows else None
    line = beta[0] + u @ beta[1 : 1 + u.shape[1]]
    eta = x @ beta[1 + u.shape[1] :][: x.shape[1]] + np.asarray(rows.get("o", 0))
    for name, labels in groups.filter(regex="^a").items():
        line += effect(name, np.zeros(labels.max()), next(sds))[labels.to_numpy() - 1]
    for name, labels in rows.filter(regex="^c").items():
        eta += effect(name, np.zeros(labels.max()), next(sds))[labels.to_numpy() - 1]
    alpha = effect("alpha", line, sd)
    eta += alpha[g]
    if "s" in rows:
        rho = numpyro.sample("rho", dist.Uniform(-1, 1))
        mean = beta[-1] + rho * slope_sd / sd * (alpha - line)
        eta += effect("slope", mean, slope_sd * jnp.sqrt(1 - rho**2))[g] * rows.s.to_numpy()
    if family == "normal":
        numpyro.sample("y", dist.Normal(eta, sigma), obs=y)
    elif family == "binomial":
        numpyro.sample("y", dist.Bernoulli(logits=eta), obs=y)
    else:
        numpyro.sample("y", dist.Poisson(jnp.exp(eta)), obs=y)


def census():
    beta = numpyro.sample("beta", dist.ImproperUniform(dist.constraints.real, (), (6,)))
    precision = numpyro.sample("precision", dist.Wishart(3, scale_matrix=30.451 * jnp.eye(3)))
    numpyro.deterministic("sd", jnp.sqrt(jnp.diag(jnp.linalg.inv(precision))))
    mean = beta[:3] + beta[3:] * rows.x.to_numpy()[::3, None]
    log_odds = numpyro.sample("log_odds", dist.MultivariateNormal(mean, precision_matrix=precision))
    numpyro.sample("y", dist.Binomial(rows.n.to_numpy(), logits=log_odds.ravel()), obs=y)


model = census if "race" in rows else multilevel
if by_sample:
    from analysis import sample

    posterior = sample(model, check=False)  # one attempt, as stock NumPyro makes
    print(posterior.faults)
    draws = {
        name: posterior.sites[name].reshape(posterior.chains, 1000, -1) for name in ("beta", "sd")
    }
else:
    mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=2000, num_chains=2, progress_bar=False)
    mcmc.run(jax.random.key(0))
    draws = mcmc.get_samples(group_by_chain=True)
np.savez(out, draws=np.concatenate([draws["beta"], draws["sd"]], -1))
