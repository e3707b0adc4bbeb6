"""The model that a DE study simulates from, and which of its genes truly differ."""

from typing import Any

import numpy as np
import pandas as pd

from ..._arguments import whole_number
from ..._fit import fit
from ..._model import Model
from .pilot import pilot_differences


def planted(model: Model, names: list[str], stated: dict[str, Any], *, balance: bool, seed: int) -> Model:
    """The first type alone, as "control" and "treated" cells that differ in the planted genes and in nothing else.

    `stated` holds arguments of `with_de`. Without any, the effects are those planted before, or else the pilot's.
    """
    one_type = model.subset(cell_types=names[:1])
    if len(names) == 1 and "de" in model.effects:
        if not stated:
            return one_type
        one_type = one_type.without("de")
    if len(names) == 2 and "condition" in model.covariates:
        one_type = one_type.without("condition")
    if stated:
        return one_type.with_de(**stated, balance=balance, rng=seed)
    compared: dict[str, Any] = {"groups": names} if len(names) == 2 else {"cell_type": names[0]}
    changes, means = pilot_differences(model, **compared), _column(model, names[0], "mean")
    can_change = (changes != 0).to_numpy() & (means > 0) & ~model.genes.duplicated(keep=False)
    changes, gains = changes[can_change], (means * (2**changes - 1))[can_change]
    while len(changes):
        try:
            return one_type.with_de(log2_fold_change=changes, balance=balance, rng=seed)
        except ValueError:
            # The few genes of a small pilot may be too one-sided to balance, so the heaviest stays null.
            heaviest = (gains * np.sign(gains.sum())).idxmax()
            changes, gains = changes.drop(heaviest), gains.drop(heaviest)
    return one_type.with_de(fraction=0, rng=seed)


def planted_truth(model: Model) -> pd.DataFrame:
    changes = model.log2_fold_change.iloc[:, 0].to_numpy()
    return _table(model, changes != 0, changes, _column(model, model.cell_types[0], "mean") * (1 + 2**changes) / 2)


def effect_score_truth(model: Model, names: list[str], n_genes: int) -> pd.DataFrame:
    """The scDesign paper's: the genes with the largest |mu1 - mu2| / (sigma1 + sigma2) in its mixture model."""
    mixture = model
    if model.method != "scdesign":
        cells = model.simulate(dict.fromkeys(names, 1_000), rng=model.seed)
        mixture = fit(cells, cell_type="cell_type", method="scdesign", rng=model.seed)
    scores = mixture.effect_scores(*names).reset_index(drop=True).dropna()
    if (n_genes := whole_number("n_de_genes", n_genes, minimum=1)) >= len(scores):
        raise ValueError(f"n_de_genes is {n_genes:,}, but only {len(scores):,} genes are in both types; lower it")
    is_de = np.isin(np.arange(len(model.genes)), scores.nlargest(n_genes).index)
    changes = (_column(mixture, names[1], "mu") - _column(mixture, names[0], "mu")) * np.log2(10)
    return _table(model, is_de, changes, np.mean([_column(model, name, "mean") for name in names], axis=0))


def _table(model: Model, is_de: Any, changes: Any, means: Any) -> pd.DataFrame:
    return pd.DataFrame({"is_de": is_de, "log2_fold_change": changes, "expression": means}, index=model.genes)


def _column(model: Model, cell_type: str, name: str) -> Any:
    return model.subset(cell_types=[cell_type]).marginals()[name].to_numpy()
