"""What a DE study says about itself."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from .._cell_types import scarcity
from .._goal import Goal
from .._metrics import DE
from .._words import phrase, text_of
from .comparison import Comparison
from .pilot import pilot_donors
from .scores import BREAKDOWNS

# Below this multiple of the pilot's depth, the labels that the pilot gave are no longer sure to be found.
_SHALLOW = 1 / 3
# A variance between fewer donors than this can be wrong several times over.
_FEW_DONORS = 4


def goal_of(comparison: Comparison, truth: pd.DataFrame, fdrs: list[float], is_from_pilot: bool) -> Goal:
    names, n_true = comparison.names, int(truth["is_de"].sum())
    subject = {
        "separate": f"{names[-1]} against {names[0]}, sequenced separately; cells are per group",
        "pooled": f"{names[-1]} against {names[0]}, in one library; cells include all types",
        "samples": f"Treated against control in {names[0]}, {'paired' if comparison.donors['paired'] else 'unpaired'}; "
        "donors are per condition, and cells per sample, all types included",
    }[comparison.layout]
    notes = []
    if not comparison.is_planted:
        notes.append(
            "Genes outside the top effect scores differ too, so precision falls with more cells although the calls "
            "may be right, and the realised FDR is no measure of the test."
        )
    elif n_true == 0:
        notes.append("No gene was planted, so recall is undefined and every call is false; state log2_fold_change.")
    elif is_from_pilot:
        notes.append("The true genes are those that the pilot shows clearly; smaller changes are harder to find.")
    n_donors = pilot_donors(comparison.pilot, in_a_condition=True)
    if n_donors is not None and n_donors < _FEW_DONORS and "log2_sd" not in comparison.donors:
        notes.append(
            f"How much donors vary was learnt from only {n_donors} in a condition; "
            "state log2_sd, and response_sd if they are paired, to see how much the answer depends on it."
        )
    return Goal(
        title="Power to find differentially expressed genes",
        subtitle=f"{subject}. {n_true:,} of {(truth['expression'] > 0).sum():,} expressed genes are truly DE",
        metrics=DE,
        analysis="test",
        keys={"fdr": min(fdrs, key=lambda level: abs(np.log(level / 0.05)))},
        breakdowns=BREAKDOWNS,
        notes=(*notes, *scarcity(comparison.pilot, names)),
        warn=partial(_doubts, comparison.is_planted, comparison.layout != "separate"),
    )


def _doubts(has_nulls: bool, needs_labels: bool, rows: pd.DataFrame) -> Iterator[str]:
    if has_nulls and "realised_fdr" in rows:
        broken = rows[rows["realised_fdr_low"].fillna(rows["realised_fdr"]) > rows["fdr"]]
        for test, of_test in broken.groupby("test", sort=False):
            worst = of_test.iloc[(of_test["realised_fdr"] - of_test["fdr"]).argmax()]
            design = phrase(worst, [name for name in ("n_cells", "n_cells_second", "n_donors") if name in rows])
            yield (
                f"The FDR is not held by {test}: with {design} it is {text_of(worst['realised_fdr'])} "
                f"at a nominal {worst['fdr']:g}."
            )
    if needs_labels and (depth := rows["depth_factor"].min()) < _SHALLOW:
        yield (
            f"Each cell's type is taken to be known. At {text_of(depth)} times the pilot's depth the types may be "
            "hard to tell apart; a study of clustering says whether they are."
        )
