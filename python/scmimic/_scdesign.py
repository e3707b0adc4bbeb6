"""What the scDesign paper does with a model. `Model` has the public functions as methods."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import anndata
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Rng, listing, number, seed_of, whole_number

if TYPE_CHECKING:
    from ._model import Model
    from ._parameters import Parameters


def effect_scores(self: "Model", first: str, second: str) -> "pd.Series[float]":
    """How far apart two cell types are in each gene: `|mu1 - mu2| / (sigma1 + sigma2)`.

    The paper's true DE genes are `.nlargest(1000)`. A gene that was not fitted in both types has NaN.
    It needs `method="scdesign"`.
    """
    if self.method != "scdesign":
        raise ValueError(f'effect scores need a model that was fitted with method="scdesign", not {self.method!r}')
    if unknown := [name for name in (first, second) if str(name) not in self.cell_types]:
        raise KeyError(f"the model has no cell type {listing(unknown)}; it has {listing(self.cell_types)}")
    table = self.marginals()
    table["sigma"] = table["sigma"].where((table["status"] != "boundary") & (table["family"] != "zero"))
    a, b = (table[table["cell_type"] == str(name)].set_axis(self.genes) for name in (first, second))
    return ((a["mu"] - b["mu"]).abs() / (a["sigma"] + b["sigma"])).rename("effect_score")


def with_new_genes(
    self: "Model",
    n_genes: int | None = None,
    *,
    means: "ArrayLike | Mapping[str, float] | pd.Series[float] | None" = None,
    cell_type: str | None = None,
    rng: Rng = None,
) -> "Model":
    """A model of one cell type whose genes are new, but distributed like the real ones.

    Each gene takes its `sigma` and `dropout_rate` from a random real gene with a similar mean. Effects and
    covariates are left behind. It needs `method="scdesign"`.

    Parameters
    ----------
    n_genes
        How many means to draw, from a Gamma distribution fitted to the real `mu`. By default, as many as were fitted.
    means
        Your own `mu` for each gene, as log10(count + 1.01). A Series or a mapping also names the genes, which are
        otherwise "gene1", "gene2", ...
    cell_type
        The type to learn from, if the model has several.
    rng
        A seed or a NumPy generator.
    """
    if cell_type is None and len(self.cell_types) > 1:
        raise ValueError(f"say which cell_type to learn from: {listing(self.cell_types)}")
    genes: dict[str, Any]
    if means is None:
        genes = {"drawn": None if n_genes is None else whole_number("n_genes", n_genes, minimum=1, limit=2**31)}
    elif n_genes is not None:
        raise ValueError("give n_genes or means, not both")
    elif isinstance(means, pd.Series | Mapping):
        genes = {"given": [(str(name), number(f"means[{name!r}]", mu)) for name, mu in means.items()]}
    elif np.ndim(means) == 1:
        genes = {"given": [(f"gene{at}", number("each mean", mu)) for at, mu in enumerate(np.asarray(means), 1)]}
    else:
        raise TypeError(f"means must be a list, a Series or a mapping with a number for each gene, not {means!r}")
    name = self.cell_types[0] if cell_type is None else str(cell_type)
    return type(self)(_core.with_new_genes(self._handle, name, genes, seed_of(rng)))


def with_path(
    self: "Model",
    n_states: int,
    *,
    up: float = 0.05,
    down: float = 0.05,
    fold_change: float | tuple[float, float] = (2.0, 5.0),
    rng: Rng = None,
) -> "Model":
    """Put the cells in states along a differentiation path, with known genes that change at each step.

    Simulated cells get `obs["state"]` ("state1", "state2", ...) and `varm["path_log2_fold_change"]`, which is
    `path_log2_fold_change()`. It works for every method.

    Parameters
    ----------
    n_states
        At least two. They are equally common, and the first is the model as it is.
    up, down
        The shares of the expressed genes that go up and down from each state to the next.
    fold_change
        The factor by which their means are multiplied or divided, or the bounds of a uniform one.
    rng
        A seed or a NumPy generator.
    """
    bounds = fold_change if isinstance(fold_change, tuple | list) else (fold_change, fold_change)
    if len(bounds) != 2:
        raise ValueError(f"fold_change must be a number or two bounds, not {fold_change!r}")
    path = {
        "n_states": whole_number("n_states", n_states, minimum=2),
        "up": number("up", up),
        "down": number("down", down),
        "fold_change": tuple(number("fold_change", bound) for bound in bounds),
    }
    return type(self)(_core.with_path(self._handle, path, seed_of(rng)))


def path_log2_fold_change(self: "Model") -> pd.DataFrame:
    """Genes x states: the change from the state before, which is exactly zero for all but the up and down genes."""
    if not (truth := path_truth(self)):
        raise ValueError("the model has no path; add one with with_path")
    return truth["path_log2_fold_change"]


def simulate_separately(
    self: "Model",
    n_cells: "Mapping[str, int] | pd.Series[int]",
    *,
    total_counts: "float | Mapping[str, float] | pd.Series[float]",
    by: str = "cell_type",
    rng: Rng = None,
    n_threads: int | None = None,
) -> anndata.AnnData:
    """Draw groups of cells that are sequenced in libraries of their own. In `simulate` they share one.

    Parameters
    ----------
    n_cells
        The number of cells of each group.
    total_counts
        The exact total of every library, or of each group's.
    by
        What the groups are: "cell_type" or, in a model of one type, a covariate such as "state".
    rng
        A seed or a NumPy generator.
    n_threads
        All cores by default. The counts do not depend on it.

    Returns
    -------
    As `simulate`, with the libraries in the given order. `uns["scmimic"]["depth_factor"]` has one value for each.
    """
    if not isinstance(n_cells, pd.Series | Mapping) or len(n_cells) == 0:
        raise TypeError(f"n_cells must map at least one group to its number of cells, not be {n_cells!r}")
    if by not in (columns := ["cell_type", *self.covariates]):
        raise KeyError(f"the model has no {by!r} to separate by; it has {listing(columns)}")
    groups: dict[Any, int] = dict(n_cells.items())
    totals = total_counts if isinstance(total_counts, pd.Series | Mapping) else dict.fromkeys(groups, total_counts)
    if set(totals.keys()) != set(groups):
        raise KeyError(f"total_counts must name the groups of n_cells: {listing(groups)}")
    seed = seed_of(rng)
    libraries = []
    for (group, size), stream in zip(groups.items(), np.random.SeedSequence(seed).spawn(len(groups)), strict=True):
        size = whole_number(f"n_cells[{group!r}]", size, minimum=1)
        cells = {group: size} if by == "cell_type" else pd.DataFrame({by: group}, index=range(size))
        libraries.append(
            self.simulate(cells, total_counts=totals[group], exact_total=True, rng=stream, n_threads=n_threads)
        )
    for library, start in zip(libraries, np.cumsum([0, *map(len, libraries)]), strict=False):
        library.obs_names = [f"cell_{cell}" for cell in range(start, start + len(library))]
    joined = anndata.concat(libraries, merge="first", uns_merge="first")
    depth_factors = np.array([library.uns["scmimic"]["depth_factor"] for library in libraries])
    joined.uns["scmimic"].update(seed=seed, depth_factor=depth_factors)
    return joined


def path_truth(model: "Parameters") -> dict[str, pd.DataFrame]:
    """The entries of `varm` that a path adds."""
    if (steps := _core.path_steps(model._handle)) is None:
        return {}
    states = [f"state{step + 2}" for step in range(steps.shape[1])]
    return {"path_log2_fold_change": pd.DataFrame(steps.astype(float), index=model.genes, columns=states)}


def mixture_marginals(model: "Parameters", table: pd.DataFrame) -> pd.DataFrame:
    """The table of marginals in the terms of the mixture."""
    mu, sigma = _core.log_expression(model._handle)
    family = np.select([table["mean"] == 0, table["pi"] == 0], ["zero", "normal"], "gamma_normal").astype(object)
    dropout_rate = table["pi"].where(~np.isnan(mu), 1.0)
    table = table.assign(family=family, dropout_rate=dropout_rate, mu=np.nan_to_num(mu), sigma=np.nan_to_num(sigma))
    return table[["cell_type", "gene", "family", "dropout_rate", "mu", "sigma", "mean", "status"]]


def in_count_terms(model: "Parameters", table: pd.DataFrame) -> pd.DataFrame:
    """The reverse, for `with_marginals`, which can set `mean` and `dropout_rate`."""
    fixed = [name for name in ("family", "mu", "sigma", "theta") if name in table]
    if fixed and "gene" in table:
        keys = [name for name in ("cell_type", "gene") if name in table]
        both = table.merge(model.marginals().assign(theta=np.nan), on=keys, suffixes=("", "_now"))
        for name in set(fixed) - {"family"}:
            if not np.allclose(both[name].astype(float), both[f"{name}_now"], rtol=1e-9):
                raise ValueError(
                    f"{name} cannot be set in a scDesign model: set mean or dropout_rate, or use with_new_genes"
                )
    table = table.drop(columns=fixed).rename(columns={"dropout_rate": "pi"})
    if "pi" in table and "mean" in table:
        # Genes that are always zero are shown with a rate of one.
        table["pi"] = table["pi"].mask((table["pi"] == 1) & (table["mean"] == 0), 0.0)
    return table
