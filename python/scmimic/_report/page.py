"""A self-contained HTML page built from plain blocks. All text is escaped, and the page has no script."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Literal, TypeAlias

import jinja2
from matplotlib.figure import Figure

from .. import _core
from .._files import AnyPath, replacing
from .style import png

Tone: TypeAlias = Literal["good", "fair", "poor", "plain"]


@dataclass(frozen=True)
class Toned:
    """Text that is marked, by colour and by a sign, as good, fair or poor news."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Table:
    """The first `n_labels` columns are names, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Toned]]
    n_labels: int = 1


@dataclass(frozen=True)
class Picture:
    figure: Figure
    description: str

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{b64encode(png(self.figure)).decode()}"


@dataclass(frozen=True)
class Fold:
    """Blocks that stay hidden until the reader opens them."""

    title: str
    blocks: Sequence["Block"]


# Text is a paragraph.
Block: TypeAlias = str | Table | Picture | Fold


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Verdict:
    """The answer in a sentence, and the findings behind it."""

    headline: str
    tone: Tone
    findings: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    verdicts: Sequence[Verdict]
    warnings: Sequence[str]
    sections: Sequence[Section]

    def write(self, path: AnyPath) -> None:
        """A failure leaves an older file as it was."""
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["kind"] = lambda block: type(block).__name__
        template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
        with replacing(path) as draft:
            draft.write_text(template.render(page=self, version=_core.__version__), "utf-8")
