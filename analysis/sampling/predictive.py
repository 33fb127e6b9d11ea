"""What a NumPyro model simulates, before and after it has seen the data."""

from collections.abc import Callable

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.infer import Predictive, log_likelihood

from analysis.sampling.precision import double_precision

Sites = dict[str, np.ndarray]
Model = Callable[[], object]


def observed(model: Model, sites: Sites) -> Sites:
    """The outcomes. A `factor` is not one, though NumPyro marks it as observed."""
    with double_precision():
        one_draw = {name: values[0] for name, values in sites.items()}
        seen = handlers.trace(handlers.substitute(handlers.seed(model, 0), one_draw)).get_trace()
    return {
        name: np.asarray(site["value"])
        for name, site in seen.items()
        if site.get("is_observed") and not isinstance(site["fn"], dist.Unit)
    }


def after(model: Model, sites: Sites, outcomes: list[str], seed: int) -> dict[str, Sites]:
    """Each outcome's pointwise log likelihood, and a simulation of it, at every draw."""
    if not outcomes:
        return {}
    with double_precision():
        pointwise = log_likelihood(model, sites)
        again = Predictive(handlers.uncondition(model), sites, return_sites=outcomes)
        return jax.device_get(
            {
                "log_likelihood": {name: pointwise[name] for name in outcomes},
                "posterior_predictive": again(jax.random.key(seed)),
            }
        )


def before(model: Model, names: list[str], draws: int, seed: int) -> Sites:
    """Draws of some sites from the prior. There are none if it is improper."""
    with double_precision():
        prior = Predictive(handlers.uncondition(model), num_samples=draws, return_sites=names)
        try:
            return jax.device_get(prior(jax.random.key(seed)))
        except NotImplementedError:  # how ImproperUniform declines to be sampled
            return {}
