"""A posterior in ArviZ's format.

Names from the user's data become coordinates, since netCDF restricts those of variables.
"""

import numpy as np
import pandas as pd
from xarray import DataTree

from analysis.multilevel.design import Design
from analysis.multilevel.prediction import Predictor
from analysis.multilevel.specification import Specification
from analysis.sampling.posterior import PRIOR_DRAWS, ROOMY, Sites, datatree

FEW_EFFECTS = 5_000_000  # numbers


def to_datatree(
    predictor: Predictor,
    statistics: Sites,
    facts: dict,
    effects: bool | None,
    rows: bool | None,
    prior: bool,
) -> DataTree:
    model, count = predictor.model, predictor.count
    design, parameters = model.design, model.parameters(predictor.draws)
    if effects is None:
        effects = count * sum(t.width * len(t.groups) for t in design.terms) <= FEW_EFFECTS
    if rows is None:
        rows = count * len(design.data) <= ROOMY
    posterior, dims, coords = _variables(design, parameters)
    groups = {"posterior": posterior, "sample_stats": statistics}
    drawn = [predictor.all_effects(k) for k in range(len(design.terms)) if effects or rows]
    for factor in design.factors * effects:
        own = design.terms_of(factor)
        of = f"_{design.terms[own[0]].site}" * (len(design.factors) > 1)
        posterior[f"effect{of}"] = np.concatenate([drawn[k] for k in own]).transpose(1, 2, 0)
        dims[f"effect{of}"] = [f"group{of}", f"term{of}"]
        coords[f"group{of}"] = list(map(str, design.terms[own[0]].groups))
        coords[f"term{of}"] = [name for k in own for name in design.terms[k].columns]
    if rows:
        groups |= _by_row(predictor, drawn)
    if prior:
        groups |= _from_prior(model, predictor.seed, with_rows=rows)
    chains = int(facts.get("chains", 1))
    tree = datatree(groups, {"y": design.rows.y}, chains, dims | {"y": ["row"]}, coords)
    tree["posterior"].attrs.update(facts)
    return tree


def _variables(design: Design, parameters: pd.DataFrame) -> tuple[Sites, dict, dict]:
    fixed = design.fixed.names
    rest = parameters.iloc[:, len(fixed) :]
    found = {"beta": parameters[fixed].to_numpy()}
    dims, coords = {"beta": ["coefficient"]}, {"coefficient": fixed}
    if design.family.parameter:
        found[design.family.parameter] = rest.iloc[:, 0].to_numpy()
    for kind in ("sd", "cor"):
        if names := [name for name in rest if name.startswith(f"{kind}(")]:
            found[kind], dims[kind] = rest[names].to_numpy(), [f"{kind}_of"]
            coords[f"{kind}_of"] = [name[len(kind) + 1 : -1] for name in names]
    return found, dims, coords


def _by_row(predictor: Predictor, effects: list[np.ndarray]) -> dict[str, Sites]:
    model, sigma = predictor.model, predictor.draws.sigma[:, None]
    rows, family = model.rows, model.family
    pairs = zip(model.terms, effects, strict=True)
    eta = rows.effects_in_rows([np.tensordot(np.linalg.inv(t.to_data), b, 1) for t, b in pairs])
    eta += rows.offset + model.coefficients(predictor.draws.beta) @ rows.x.T
    return {
        "log_likelihood": {"y": family.kernel(eta, rows, sigma) + family.constant(rows, sigma)},
        "posterior_predictive": {"y": family.simulate(eta, rows.trials, sigma, predictor.rng(5))},
    }


def _from_prior(model: Specification, seed: int, *, with_rows: bool) -> dict[str, Sites]:
    from analysis.multilevel import nuts
    from analysis.multilevel.model import with_data
    from analysis.sampling import predictive

    names = [*nuts.parameter_sites(model), *["y"] * with_rows]
    rows = model.rows if with_rows else model.rows.take(slice(1))
    if not (sites := predictive.before(with_data(model, rows), names, PRIOR_DRAWS, seed)):
        return {}
    with np.errstate(all="ignore"):  # a vague prior can overflow
        prior = _variables(model.design, model.parameters(nuts.as_draws(model, sites)))[0]
    return {"prior": prior, "prior_predictive": {"y": sites["y"]} if with_rows else {}}
