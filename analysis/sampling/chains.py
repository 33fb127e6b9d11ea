"""NumPyro's NUTS kernel, compiled once and stepped on a thread for each chain."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, Lock

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.tree_util import Partial
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_feasible
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo, constrain_fn, potential_energy

from analysis import cores
from analysis.errors import InputError, unknown
from analysis.progress import Counter
from analysis.sampling.posterior import Sites

CHAINS = 4
CHUNK = 25  # iterations between one look at the progress bar, or at Ctrl-C, and the next
STARTS = 100  # random points to try, for one where the density is finite


class Blocks:
    """The sites laid end to end, in one vector for each block of the mass matrix.

    NUTS repeats its bookkeeping for every array, so with few it compiles and runs much faster.
    """

    def __init__(self, example: Sites, options: dict) -> None:
        every, dense = tuple(sorted(example)), options.get("dense_mass", False)
        dense = [every] * dense if isinstance(dense, bool) else dense
        if not isinstance(masses := options.get("inverse_mass_matrix"), dict):
            masses = {} if masses is None else {every: masses}
        blocks = list(dict.fromkeys([*dense, *masses]))
        named = [name for block in blocks for name in block]
        for name in set(named) - set(every):
            raise unknown("site", name, every)
        if len(set(named)) < len(named):
            raise InputError("A site is in two blocks of the mass matrix. `start` makes one block.")
        blocks.append(tuple(name for name in every if name not in named))
        self.blocks = {str(block): block for block in blocks if block}
        self.shapes = {name: jnp.shape(value) for name, value in example.items()}
        self.options = options | {
            "dense_mass": [(str(block),) for block in dense],
            "inverse_mass_matrix": {(str(block),): mass for block, mass in masses.items()},
        }

    def joined(self, sites: Sites) -> dict[str, jax.Array]:
        blocks = self.blocks.items()
        return {key: ravel_pytree([sites[name] for name in block])[0] for key, block in blocks}

    def split(self, vectors: dict[str, jax.Array]) -> dict[str, jax.Array]:
        sites = {}
        for key, block in self.blocks.items():
            ends = np.cumsum([np.prod(self.shapes[name], dtype=int) for name in block])
            for name, part in zip(block, jnp.split(vectors[key], ends[:-1]), strict=True):
                sites[name] = part.reshape(self.shapes[name])
        return sites


class Chains:
    def __init__(
        self,
        model: Partial,
        options: dict,
        warmup: int,
        rough: Sites,
        keep: Collection[str] | None,
        has_scales: bool,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.options, self.warmup = jax.device_put(model), options, warmup
        self.rough, self.keep, self.has_scales = rough, keep, has_scales
        self.states, self.advance = self._compiled(rng)

    def run(self, draws: int, thinning: int) -> tuple[Sites, Sites]:
        """The kept sites and the sampler's statistics, chain after chain. Another run goes on."""
        warmup = max(self.warmup - int(self.states[0].i), 0)
        length, stop = warmup + draws * thinning, Event()
        tracing_lock = Lock()  # NumPyro's handler stack is global, so one thread traces at a time

        def follow(chain: int) -> list[tuple[Sites, Sites]]:
            kept = []
            for first in range(0, length, CHUNK):
                if stop.is_set():
                    break
                with jax.enable_x64():  # the setting belongs to a thread
                    self.states[chain], chunk = self.advance(self.model, self.states[chain])
                    sites, statistics = jax.device_get(chunk)
                    if first == 0 and statistics["diverging"].all():
                        with tracing_lock:
                            self._require_gradient(self.states[chain])
                steps = first + np.arange(CHUNK) - warmup
                is_draw = (steps >= 0) & (steps < draws * thinning)
                is_kept = is_draw & (steps % thinning == 0)
                sites = {name: values[is_kept] for name, values in sites.items()}
                kept.append((sites, {name: a[is_draw] for name, a in statistics.items()}))
                bar.update(min(CHUNK, length - first))
            return kept

        with Counter("NUTS", CHAINS * length) as bar, cores.one_thread_each() as pool:
            try:
                chains = bar.results([pool.submit(follow, chain) for chain in range(CHAINS)])
            finally:
                stop.set()
        chunks = [chunk for chain in chains for chunk in chain]
        sites, every = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
        # A draw answers for the iterations that were skipped, so thinning hides no divergence.
        by_draw = {name: values.reshape(-1, thinning) for name, values in every.items()}
        statistics = {name: values[:, 0] for name, values in by_draw.items()}
        statistics |= {"diverging": by_draw["diverging"].any(1)}
        statistics |= {"n_steps": by_draw["n_steps"].sum(1)}
        return {name: sites[name] for name in self.names}, statistics

    def _compiled(self, rng: np.random.Generator) -> tuple[list[HMCState], Callable]:
        """Each chain's first state, and the function that takes a state `CHUNK` iterations on."""

        def somewhere(chain: int) -> tuple:
            point = {name: values[chain % len(values)] for name, values in self.rough.items()}
            return self.model, rng.integers(2**32, size=2), point, self.rough

        begin = jax.jit(self._begin).lower(*somewhere(0))
        advance = jax.jit(self._advance).lower(self.model, begin.out_info)
        with Counter("Compiling") as bar, ThreadPoolExecutor() as pool:
            begin, advance = bar.results([pool.submit(each.compile) for each in (begin, advance)])
        states = []
        for chain in range(CHAINS):
            tries = (begin(*somewhere(chain)) for _ in range(STARTS))
            states.append(next((state for state in tries if np.isfinite(state.energy)), None))
        if None in states:
            raise InputError(
                "The model's log density is not finite at any starting point. Look for missing "
                "values, or for data outside the support of their distribution."
            )
        return states, advance

    def _begin(self, model: Partial, seeds: jax.Array, point: Sites, rough: Sites) -> HMCState:
        """Every random draw and gradient here would be compiled once more, so there are few."""
        options = {"trajectory_length": None} | self.options
        strategy = options.pop("init_strategy", None)
        options.pop("kinetic_fn", None)
        key, start_key = map(jax.random.key, seeds)
        seeded = handlers.seed(model, start_key)
        anywhere = handlers.substitute(seeded, substitute_fn=strategy or init_to_feasible)
        seen = handlers.trace(handlers.substitute(anywhere, point)).get_trace()
        free, self.names = _unknowns(seen, rough, self.keep)

        def unconstrained(values: Sites) -> Sites:
            return {name: biject_to(seen[name]["fn"].support).inv(values[name]) for name in values}

        if self.has_scales:
            flat = jax.vmap(lambda draw: ravel_pytree(unconstrained(draw))[0])(rough)
            options["inverse_mass_matrix"] = {tuple(sorted(rough)): jnp.atleast_2d(jnp.cov(flat.T))}
        first = unconstrained({name: seen[name]["value"] for name in free})
        if strategy is None and (open_ := {n: first[n] for n in free if n not in point}):
            zeros, unravel = ravel_pytree(open_)  # as `init_to_uniform`, in one draw
            first |= unravel(jax.random.uniform(start_key, zeros.shape, minval=-2, maxval=2))
        self.blocks = Blocks(first, options)
        init, self.kernel = hmc(
            potential_fn_gen=lambda model: partial(self._potential, model),
            kinetic_fn=self.options.get("kinetic_fn"),
        )
        at = self.blocks.joined(first)
        energy = self._potential(model, at)
        # The first gradient would only aim one step of warm-up, and the first momentum is not used.
        start = ParamInfo(at, energy, jax.tree.map(jnp.zeros_like, at))
        state = init(start, self.warmup, model_args=(model,), **self.blocks.options)
        return state._replace(rng_key=key, energy=energy)

    def _require_gradient(self, state: HMCState) -> None:
        gradient = jax.jit(jax.grad(self._potential, 1))(self.model, state.z)
        for name, values in self.blocks.split(gradient).items():
            if not jnp.isfinite(values).all():
                raise InputError(
                    f"The model's log density has no finite gradient in {name!r}. A mask or a "
                    "`where` hides a missing value from the density, but not from its gradient."
                )

    def _potential(self, model: Partial, vectors: dict[str, jax.Array]) -> jax.Array:
        return potential_energy(model, (), {}, self.blocks.split(vectors))

    def _advance(self, model: Partial, state: HMCState) -> tuple[HMCState, tuple[Sites, Sites]]:
        def step(state: HMCState, _: None) -> tuple[HMCState, tuple[dict, Sites]]:
            state = self.kernel(state, (model,))
            statistics = {
                "diverging": state.diverging,
                "energy": state.energy,
                "lp": -state.potential_energy,
                "n_steps": state.num_steps,
                "acceptance_rate": state.accept_prob,
                "step_size": state.adapt_state.step_size,
            }
            return state, (state.z, statistics)

        state, (vectors, statistics) = jax.lax.scan(step, state, length=CHUNK)
        constrain = partial(constrain_fn, model, (), {}, return_deterministic=True)
        sites = jax.vmap(lambda own: constrain(self.blocks.split(own)))(vectors)
        return state, ({name: sites[name] for name in self.names}, statistics)


def _unknowns(seen: dict, rough: Sites, keep: Collection[str] | None) -> tuple[list, list]:
    """The sites to sample and those to return, in the model's own order."""
    free = [n for n, site in seen.items() if site["type"] == "sample" and not site["is_observed"]]
    if not free:
        raise InputError("The model has nothing to sample: every `sample` statement is observed.")
    for name in free:
        if seen[name]["fn"].support.is_discrete:
            raise InputError(
                f"NUTS cannot sample the discrete site {name!r}. If it is the outcome, pass its "
                "data as `obs`; otherwise sum it out of the model."
            )
    names = [n for n, site in seen.items() if n in free or site["type"] == "deterministic"]
    for name in {*rough} - {*free} | {*(keep or ())} - {*names}:
        raise unknown("site", name, free if name in rough else names)
    return free, [name for name in names if keep is None or name in keep]
