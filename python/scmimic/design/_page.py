"""The HTML report of a study."""

from typing import TYPE_CHECKING

import pandas as pd

from .._report.page import Block, Fold, Page, Picture, Section, Table, Verdict
from ._words import phrase, text_of

if TYPE_CHECKING:
    from ._study import Study


def page_of(study: "Study", metric: str | None, target: float | None) -> Page:
    goal = study._goal
    answers, notes = study._answers(metric, target)
    verdicts = [
        Verdict(answer.sentence, "poor" if answer.design is None else "fair" if answer.notes else "good", answer.notes)
        for answer in answers
    ]
    sections = [*_curves(study), Section("Table", _table(study))]
    if len(errors := study.replicates["error"].value_counts()):
        rows = [[str(error), f"{n:,}"] for error, n in errors.head(20).items()]
        sections.append(Section("Failed replicates", [Table(["Error", "Replicates"], rows)]))
    subtitle = ". ".join(filter(None, [goal.subtitle, f"Seed {study.seed}."]))
    return Page(goal.title, subtitle, verdicts, notes, sections)


def _curves(study: "Study") -> list[Section]:
    if not study._scores.metrics:
        return []
    defaults = study._defaults()
    at = f", at {phrase(pd.Series(defaults), list(defaults))}" if defaults else ""
    caption = f"Means over the replicates, with 95% confidence intervals{at}."
    sections = [Section("Scores", [caption, Picture(study.plot(), "The scores of each design")])]
    for name, table in study.breakdowns.items():
        if table[name].nunique() > 1:
            title = study._goal.breakdowns[name].title
            sections.append(Section(title, [Picture(study.plot(x=name), title)]))
    return sections


def _table(study: "Study") -> list[Block]:
    goal, scores, table = study._goal, study._scores, study.table
    costs = [name for name in scores.design_columns if name == "cost" and name not in scores.axes]
    table, labels = table.sort_values(costs, kind="stable"), [*scores.axes, *costs, goal.analysis, *scores.keys]

    def score(row: "pd.Series[float]", name: str) -> str:
        if pd.isna(row[name]):
            return "none"
        return text_of(row[name]) + ("" if pd.isna(error := row[f"{name}_se"]) else f" ± {error:.2g}")

    rows = [
        [*(text_of(row[name]) for name in labels), *(score(row, name) for name in scores.metrics)]
        for _, row in table.iterrows()
    ]
    header = [*labels, *(goal.about(name).label for name in scores.metrics)]
    sizes = table[[*scores.design_columns, goal.analysis, "n_replicates", "n_failed"]].drop_duplicates()
    designs = Table(list(sizes.columns), [[text_of(value) for value in row] for row in sizes.to_numpy(object)], 0)
    return ["Means ± standard errors.", Table(header, rows, len(labels)), Fold("The designs in full", [designs])]
