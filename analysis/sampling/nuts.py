"""`sample`: run NUTS on a NumPyro model until its diagnostics pass, or fail clearly."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

import jax
import numpy as np
import pandas as pd
from jax.tree_util import Partial
from numpy.typing import ArrayLike

from analysis.errors import ConvergenceError, check_draws
from analysis.paths import CACHE
from analysis.sampling.chains import CHAINS, Chains
from analysis.sampling.posterior import Posterior, Sites
from analysis.sampling.precision import double_precision

# Until the scales are learnt, long paths cost much and teach little more than short ones.
OPTIONS: dict[str, object] = {"max_tree_depth": (6, 10)}  # in warm-up, and after it
RETRIES = ((0.95, 3), (0.995, 8))  # each one's acceptance rate, and iterations to a kept draw
RETRY_DRAWS, RETRY_WARMUP = 4000, 1000  # with fewer, even independent draws can fail on R-hat
NEAR_MISS = 1.02  # an R-hat that going on for twice as long is likely to mend
ENOUGH_FOR_SCALES = 100  # draws in `start`


def sample(
    model: Callable[..., object],
    /,
    *args: object,
    draws: int = 4000,
    seed: int = 0,
    warmup: int = 500,
    start: Mapping[str, ArrayLike] | None = None,
    nuts: Mapping[str, object] | None = None,
    keep: Collection[str] | None = None,
    derived: Callable[[Sites], Sites] | None = None,
    check: bool = True,
    **kwargs: object,
) -> Posterior:
    """The posterior of `model(*args, **kwargs)`, from four chains in double precision.

    draws: how many to keep, over all chains. `warmup` is for each chain.
    start: rough draws of some sites, along the first axis, at which the chains start. With 100 or
        more, their covariance is the mass matrix, other sites count as standard normal, and a
        short warm-up is enough.
    nuts: keywords for NumPyro's `NUTS`, such as `{"dense_mass": True}`.
    keep: the sites to return and to judge. By default, all of them.
    derived: works out more quantities from the draws of those, to be returned and judged too.
    check: if False, make one attempt and return it, whatever its `faults`.

    Chains that only just fail go on for twice as long. Those that still fail are run again, longer
    and with smaller steps. The third failure raises ConvergenceError.
    """
    check_draws(draws, seed)
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(CACHE / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    # The arguments are compiled in, so that the model may use NumPy on them. Those of a JAX
    # `Partial` are passed at run time, so that one compilation serves all data of one shape.
    args, kwargs = jax.tree.map(_as_array, (args, kwargs))
    bound = Partial(partial(model, *args, **kwargs))
    if isinstance(model, Partial) and not args and not kwargs:
        bound = model
    rough = {name: np.asarray(values, float) for name, values in (start or {}).items()}
    rng, options, thinning = np.random.default_rng(seed), {**OPTIONS, **(nuts or {})}, 1
    has_scales = min(map(len, rough.values()), default=0) >= ENOUGH_FOR_SCALES
    if has_scales:
        options = {"adapt_mass_matrix": False, "dense_mass": [tuple(sorted(rough))]} | options

    def run(chains: Chains, draws: int, thinning: int, attempt: int) -> Posterior:
        with double_precision():
            sites, statistics = chains.run(-(-draws // CHAINS), thinning)
        sites |= derived(sites) if derived else {}
        return Posterior(bound, sites, statistics, CHAINS, seed, attempt)

    for attempt, retry in enumerate([*RETRIES, None], start=1):
        with double_precision():
            chains = Chains(bound, options, warmup, rough, keep, has_scales, rng)
        posterior = run(chains, draws, thinning, attempt)
        if check and posterior.faults and _is_only_short(posterior):
            posterior = run(chains, max(draws, RETRY_DRAWS), 2 * thinning, attempt)
        if not check or not posterior.faults:
            return posterior
        if retry:
            acceptance, thinning = retry
            acceptance = max(acceptance, options.get("target_accept_prob", 0))  # type: ignore[call-overload]
            options |= {"adapt_mass_matrix": True, "max_tree_depth": 10}
            options |= {"target_accept_prob": acceptance}
            draws, warmup = max(draws, RETRY_DRAWS), max(warmup, RETRY_WARMUP)
    raise ConvergenceError(
        f"NUTS did not converge in {attempt} attempts, each longer and more careful: "
        f"{'; '.join(posterior.faults)}. Try tighter priors, fewer varying terms, or the other of "
        "the centred and non-centred forms."
    )


def _is_only_short(posterior: Posterior) -> bool:
    seen = posterior.diagnostics
    return not seen["divergences"] and seen["r_hat"] < NEAR_MISS


def _as_array(argument: object) -> object:
    """JAX cannot index with a pandas column."""
    return np.asarray(argument) if isinstance(argument, pd.Series | pd.Index) else argument
