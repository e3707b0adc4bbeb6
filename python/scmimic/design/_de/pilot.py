"""The differences that a pilot shows, shrunk so that its noise is not planted as truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from ..._arguments import listing
from ..._model import Model
from .._cell_types import ensure_known, ensure_model, pair_of

# A difference is kept if its sign is this sure, and it is at least this large in log2 units.
_SURE, _SMALLEST = 0.95, 0.25
# The standard deviations of the prior's components, in log2 units. The first is the null.
_PRIOR_SDS = np.r_[0, 2.0 ** np.arange(-3, 3)]
# The null starts with this many genes in its favour, so that noise alone leaves the prior there.
_NULL_BIAS = 10


class _Profile(NamedTuple):
    """Each gene's total count in the real cells of a group, and that total's variance over its mean."""

    totals: NDArray[np.float64]
    dispersions: NDArray[np.float64]


def pilot_differences(
    model: Model, *, groups: Sequence[str] | None = None, cell_type: str | None = None
) -> "pd.Series[float]":
    """The log2 fold changes that `de_power` plants by default, before they are balanced.

    They compare each gene's share of the counts. Each is a posterior mean under a prior fitted to all genes
    (Stephens, Biostatistics 18:275, 2017), and is 0 unless its sign is 95% sure and its size at least 0.25.

    Parameters
    ----------
    model
        The model of the pilot.
    groups
        Two cell types, of which the second is compared with the first.
    cell_type
        Or one type, in which the model's second condition is compared with its first.

    Returns
    -------
    A log2 fold change for each gene.
    """
    names = compared_types(model, groups, cell_type)
    n_real = model.summary()["n_cells"]
    donor_variance: NDArray[np.float64] | float = 0.0
    if len(names) == 2:
        profiles = [_profile(model, name, n_real[name]) for name in names]
    else:
        (name,) = names
        if "condition" not in model.effects or len(model.covariates["condition"]) != 2:
            raise ValueError("the model was not fitted with two conditions to compare; state log2_fold_change")
        shares, effects = model.samples()[name].loc[lambda share: share > 0], model.effect("condition", name)
        conditions = dict(list(shares.groupby(level="condition")))
        if len(conditions) < 2:
            raise ValueError(f"the pilot has {name!r} in one condition only; state log2_fold_change")
        profiles = [
            _profile(
                model, name, n_real[name] * conditions[str(level)].sum() / shares.sum(), 2 ** effect.to_numpy(float)
            )
            for level, effect in effects.items()
        ]
        if varying := next((effect for effect in ("response", "donor") if effect in model.effects), None):
            weight = sum(1 / len(samples.index.unique("donor")) for samples in conditions.values())
            donor_variance = weight * model.log2_sd(varying)[name].to_numpy(float) ** 2
    depths = np.array([profile.totals.sum() for profile in profiles])
    if not depths.all():
        raise ValueError(f"the model expresses no gene in one of {listing(names)}")
    # A gene gets one more count, which the groups share by their depths.
    first, second = (profile.totals + depth / depths.sum() for profile, depth in zip(profiles, depths, strict=True))
    estimates = np.log2(second / first * depths[0] / depths[1])
    variances = (profiles[0].dispersions / first + profiles[1].dispersions / second) / np.log(2) ** 2 + donor_variance
    is_seen = profiles[0].totals + profiles[1].totals > 0
    changes = np.zeros(len(model.genes))
    changes[is_seen] = _shrunk(estimates[is_seen], variances[is_seen])
    return pd.Series(changes, index=model.genes, name="log2_fold_change")


def compared_types(model: Model, groups: Sequence[str] | None, cell_type: str | None) -> list[str]:
    """Two types, or the one whose conditions are compared."""
    ensure_model(model)
    if groups is None and cell_type is None and len(model.cell_types) == 1:
        return model.cell_types
    if (groups is None) == (cell_type is None):
        raise ValueError("give either groups, two cell types to compare, or the cell_type to compare conditions in")
    if groups is not None:
        return pair_of(groups, model.cell_types)
    ensure_known([str(cell_type)], model.cell_types)
    return [str(cell_type)]


def pilot_donors(model: Model, *, in_a_condition: bool) -> int | None:
    """How many donors the model has, in all or in its largest condition."""
    if "donor" not in model.covariates:
        return None
    if in_a_condition and "condition" in model.covariates:
        return int(model.samples().index.to_frame(index=False).groupby("condition")["donor"].nunique().max())
    return len(model.covariates["donor"])


def _profile(model: Model, name: str, n_cells: float, factors: NDArray[np.float64] | float = 1.0) -> _Profile:
    mu, theta, pi = model.subset(cell_types=[name])._count_marginals()[["mu", "theta", "pi"]].to_numpy().T
    return _Profile(n_cells * (1 - pi) * mu * factors, 1 + mu * factors * (pi + 1 / theta))


def _shrunk(estimates: NDArray[np.float64], variances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Under a mixture of centred normals, whose weights are fitted by EM."""
    spreads = variances[:, None] + _PRIOR_SDS**2
    likelihoods = softmax(-0.5 * (estimates[:, None] ** 2 / spreads + np.log(spreads)), axis=1)
    weights = np.ones(len(_PRIOR_SDS))
    for _ in range(300):
        weights = weights * (likelihoods.T @ (1 / (likelihoods @ weights))) + _NULL_BIAS * (_PRIOR_SDS == 0)
    posterior = likelihoods * weights / (likelihoods @ weights)[:, None]
    kept = _PRIOR_SDS**2 / spreads
    means = estimates * (posterior * kept).sum(axis=1)
    sureness = (posterior * ndtr(np.abs(estimates[:, None]) * np.sqrt(kept / variances[:, None])))[:, 1:].sum(axis=1)
    return np.where((sureness >= _SURE) & (np.abs(means) >= _SMALLEST), means, 0.0)
