"""The HTML report of an evaluation."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from .._report.page import Block, Fold, Page, Picture, Section, Table, Tone, Toned, Verdict
from . import marginals, plots
from .profile import STATISTICS
from .scores import TRUSTED_CELLS, Group
from .sources import REAL, REFERENCE
from .verdict import verdict_on, warnings_on

if TYPE_CHECKING:
    from .result import Evaluation

_TONES: dict[str, Tone] = {"close": "good", "differs": "fair", "far": "poor"}
_STATISTICS = {
    "classifier": "Random forest",
    **{key: f"Mixing in {name}" for key, name in plots.PLANES.items()},
    **STATISTICS,
}
_METRICS = {"auc": "AUC (best 0.5)", "milisi": "miLISI (best 2)", "ks": "KS distance", "mse": "Mean squared error"}
_WORST_GENES = 10


def page_of(result: "Evaluation", note: str | None) -> Page:
    verdicts = [verdict_on(result, method) for method in result.methods]
    compared, n_genes = result.cells["compared"], len(result._samples.genes)
    types = f", {len(compared):,} cell types" if result._has_types else ""
    sections = [
        _cells(result),
        _scores(result),
        *([_cell_types(result)] if result._has_types else []),
        _figures(
            result,
            "Distributions",
            "Each statistic over genes, cells or gene pairs. "
            "The largest vertical gap to the real curve is the KS distance.",
            plots.distributions,
        ),
        _figures(result, "Trends", "How a gene's zeros, variance and cv follow its mean.", plots.trends),
        _figures(
            result,
            "Correlations",
            f"Between the most expressed genes (up to {plots.HEATMAP_GENES}), clustered as in the real cells.",
            plots.correlations,
        ),
        *([_positions(result)] if result._positions else []),
        *(_genes(result, method) for method in result.methods),
    ]
    return Page(
        "How real are the synthetic cells?",
        f"{compared.sum():,} cells of each sample compared{types}, {n_genes:,} genes, seed {result.seed}",
        [Verdict(headline, _TONES[grade], findings) for grade, headline, findings in verdicts],
        [*([note] if note else []), *warnings_on(result)],
        sections,
    )


def _cells(result: "Evaluation") -> Section:
    group = result._drawn[result._overall]
    text = (
        "Real cells (black) with each of the other samples, on log counts. "
        "miLISI is 1 where the two keep apart and 2 where they mix evenly."
    )
    if "tsne" not in group.planes:
        text += " The option tsne adds t-SNE."
    return Section("Cells", [text, Picture(plots.cells(group), "Real and synthetic cells in a plane")])


def _scores(result: "Evaluation") -> Section:
    table = result.table
    blocks: list[Block] = [
        ("Within cell types, averaged by their sizes. " if result._has_types else "")
        + "Even real cells differ from real cells, so each score stands beside that of a second real sample of the "
        "same size: ● close to it, ▲ differs, ■ far off. KS compares distributions, and the squared error single genes "
        "or pairs; for both, lower is better.",
        # A mean over types that are all too small is not graded either.
        _score_table(result, result.summary.assign(n_cells=result.cells["compared"].max()).itertuples()),
    ]
    if result._has_types:
        overall = table[table["cell_type"] == result._overall]
        blocks.append(Fold("All cells together", [_score_table(result, overall.itertuples())]))
    return Section("Scores", blocks)


def _score_table(result: "Evaluation", scores: Iterable[Any]) -> Table:
    """Of rows of `result.table`."""
    rows: dict[tuple[str, str], list[str | Toned]] = {}
    for score in scores:
        # The squared error follows the KS distance of the same statistic.
        name = "" if score.metric == "mse" else _STATISTICS[score.statistic]
        start: list[str | Toned] = [name, _METRICS[score.metric], _number(score.metric, score.reference)]
        rows.setdefault((score.statistic, score.metric), start).append(_graded(score))
    return Table(["Statistic", "Score", REFERENCE.capitalize(), *result.methods], list(rows.values()), n_labels=2)


def _cell_types(result: "Evaluation") -> Section:
    table, cells = result.table, result.cells
    table = table[table["cell_type"] != result._overall]
    scores: dict[Any, list[Any]] = defaultdict(list)
    for score in table.itertuples():
        scores[score.cell_type].append(score)
    rows: dict[str, list[str | Toned]] = {}
    for name, n in zip(cells.index, cells["compared"], strict=True):
        aucs = [score for score in scores[name] if score.metric == "auc"]
        values = [_number("auc", aucs[0].reference), *map(_graded, aucs)] if aucs else [""] * (1 + len(result.methods))
        rows[name] = [name, f"{n:,}" if n >= TRUSTED_CELLS else Toned(f"too few: {n}", "fair"), *values]
    header = ["Cell type", "Cells in each sample", REFERENCE.capitalize(), *result.methods]
    overview: list[Block] = [Table(header, list(rows.values()))]
    if len(rows) > marginals.SHOWN_TYPES:
        worst = _worst_types(table)
        overview = [
            f"These {len(worst)} of the {len(rows):,} types have the highest AUC, those with enough cells first.",
            Table(header, [rows[name] for name in worst]),
            Fold("The AUC of every type", overview),
        ]
    folds = [Fold(name, [_score_table(result, scores[name])]) for name in rows if scores[name]]
    shares = cells.drop(columns=[REFERENCE, "compared"]).pipe(lambda numbers: numbers / numbers.sum())
    share_rows = [[str(name), *(f"{share:.1%}" for share in row)] for name, row in shares.iterrows()]
    return Section(
        "Cell types",
        [
            "The forest's AUC in each type. With few cells it has little to learn from, so a low AUC proves little.",
            *overview,
            Fold("All scores of each type", folds),
            Fold("The types' shares of each data set", [Table(["Cell type", REAL, *result.methods], share_rows)]),
        ],
    )


def _worst_types(table: pd.DataFrame) -> list[str]:
    aucs = table[table["metric"] == "auc"].sort_values(["too_few_cells", "value"], ascending=[True, False])
    return list(aucs["cell_type"].unique()[: marginals.SHOWN_TYPES])


def _figures(result: "Evaluation", title: str, text: str, draw: Callable[[Group], Figure]) -> Section:
    """Of all cells together, and folded away, of the largest type."""
    blocks: list[Block] = [text, Picture(draw(result._drawn[result._overall]), f"{title} of all cells")]
    if (name := result._largest_type) in result._drawn:
        blocks.append(Fold(f"Within {name}", [Picture(draw(result._drawn[name]), f"{title} within {name}")]))
    return Section(title, blocks)


def _positions(result: "Evaluation") -> Section:
    text = {
        "pseudotime": "Mean log counts in bins of pseudotime, less each gene's average, against the real ones.",
        "spatial": "Moran's I, the likeness of neighbouring cells, of each gene against the real one.",
    }[result._position_scores.space]
    rows: list[list[str | Toned]] = []
    for metric, name in {"correlation": "Correlation (best 1)", "rmse": "Root mean squared error"}.items():
        scores = result.positions[result.positions["metric"] == metric]
        rows.append([name, *(_number("ks", value) for value in [scores["reference"].iloc[0], *scores["value"]])])
    table = Table(["Score", REFERENCE.capitalize(), *result.methods], rows)
    return Section("Positions", [text, table, Picture(result.plot("positions"), "How genes follow position")])


def _genes(result: "Evaluation", method: str) -> Section:
    samples, table = result._samples, marginals.table_of(result.models.get(method))
    largest = result._largest_type
    typical = [(largest, gene) for gene in marginals.typical_genes(samples, largest)]
    blocks: list[Block] = [
        "Single genes, from the most expressed down. Bins widen for large counts, and the last is open.",
        Picture(marginals.histograms(result, method, table, typical), "Histograms of single genes"),
    ]
    if table is not None and len(table):
        blocks += [
            "The share of expressed genes in each family. NB is the negative binomial; ZIP and ZINB have extra zeros.",
            Picture(marginals.families(result.models[method], table), "The share of genes in each family"),
            *_worst_fits(result, method, table),
        ]
    return Section("Genes" if len(result.methods) == 1 else f"Genes: {method}", blocks)


def _worst_fits(result: "Evaluation", method: str, table: pd.DataFrame) -> list[Block]:
    tested, samples = marginals.tested(table), result._samples
    if tested.empty:
        return ["No gene has enough distinct counts to test its fit."]
    worst = tested.head(_WORST_GENES)
    columns = worst[["gene", "cell_type", "family", "mean", "chi_square", "chi_square_df"]]
    rows = [
        [gene, cell_type, marginals.FAMILIES[family], f"{mean:,.2f}", f"{statistic:,.1f}", str(degrees)]
        for gene, cell_type, family, mean, statistic, degrees in columns.itertuples(index=False)
    ]
    blocks: list[Block] = [
        f"A chi-square test on the fitted cells rejects {(tested['p_value'] < 0.01).mean():.1%} of {len(tested):,} "
        "testable fits at the 1% level. These are the worst. "
        "A poor fit often marks a type that mixes several populations.",
        Table(["Gene", "Cell type", "Family", "Mean", "Chi-square", "Degrees of freedom"], rows, n_labels=3),
    ]
    drawable = worst[worst["cell_type"].isin(samples.rows) & worst["gene"].isin(samples.genes)].head(4)
    if genes := list(zip(drawable["cell_type"], drawable["gene"], strict=True)):
        blocks.append(Picture(marginals.histograms(result, method, table, genes), "Histograms of the worst fits"))
    return blocks


def _graded(score: Any) -> Toned:
    return Toned(_number(score.metric, score.value), _TONES[score.grade] if score.n_cells >= TRUSTED_CELLS else "plain")


def _number(metric: str, value: float) -> str:
    return "undefined" if pd.isna(value) else format(value, {"mse": "#.2g", "ks": ".3f"}.get(metric, ".2f"))
