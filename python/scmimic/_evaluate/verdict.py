"""The scores in plain words."""

from typing import TYPE_CHECKING

from .._arguments import listing
from .profile import STATISTICS
from .scores import MIN_CELLS, TRUSTED_CELLS, noise

if TYPE_CHECKING:
    from .result import Evaluation

_HOW_WELL = {
    "close": "are hard to tell from real ones",
    "differs": "resemble real ones, but can be told from them",
    "far": "are easy to tell from real ones",
}
# The forest judges a cell by its copy, which has the other label, and so does worse than chance.
_AUC_OF_COPIES = 0.4


def verdict_on(result: "Evaluation", method: str) -> tuple[str, str, list[str]]:
    """A grade, a sentence, and the findings behind it."""
    scores = result.summary[result.summary["method"] == method]
    auc = scores[scores["metric"] == "auc"].iloc[0]
    cells = "The synthetic cells" if method == "synthetic" else f"The cells of {method}"
    findings = [
        f"A random forest separates them from real cells{' of their type' if result._has_types else ''} with AUC "
        f"{auc['value']:.2f}. A second real sample gives {auc['reference']:.2f}; 0.5 is chance and 1 is certainty."
    ]
    if result.cells["compared"].max() < TRUSTED_CELLS:
        return "differs", f"{cells} cannot be judged: the samples are too small.", findings
    of_statistic = {name: set(scores.loc[scores["statistic"] == key, "grade"]) for key, name in STATISTICS.items()}
    groups = {
        "Close to a second real sample": [name for name, all_ in of_statistic.items() if all_ == {"close"}],
        "Somewhat off": [name for name, all_ in of_statistic.items() if "differs" in all_ and "far" not in all_],
        "Far off": [name for name, all_ in of_statistic.items() if "far" in all_],
    }
    findings += [f"{title}: {', '.join(map(_in_sentence, names))}." for title, names in groups.items() if names]
    if auc["value"] < _AUC_OF_COPIES - noise(auc["n_cells"]):
        return "differs", f"{cells} are nearer to the real ones than new cells can be: they may be copies.", findings
    if auc["grade"] == "close" and groups["Far off"]:
        return "differs", f"{cells} {_HOW_WELL['close']}, but some statistics are far off.", findings
    return auc["grade"], f"{cells} {_HOW_WELL[auc['grade']]}.", findings


def warnings_on(result: "Evaluation") -> list[str]:
    compared = result.cells["compared"]
    warnings = []
    if len(few := compared.index[compared.between(MIN_CELLS, TRUSTED_CELLS - 1)]):
        warnings.append(f"Too few cells to trust (under {TRUSTED_CELLS} in each sample): {listing(few)}.")
    if len(unscored := compared.index[compared < MIN_CELLS]):
        warnings.append(f"Too few cells to score (under {MIN_CELLS} in a sample): {listing(unscored)}.")
    if n_dropped := result._samples.n_genes_dropped:
        warnings.append(f"{n_dropped:,} genes are not in every data set, and were left out.")
    if not result._is_held_out:
        warnings.append(
            "If the simulator was fitted on these real cells, the scores flatter it. "
            "scmimic.compare (scmimic evaluate without SYNTHETIC) tests on cells that it has not seen."
        )
    return warnings


def _in_sentence(name: str) -> str:
    return name if name.startswith(("Pearson", "Kendall")) else name.lower()
