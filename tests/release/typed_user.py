"""A user's program, which must pass `mypy --strict` against the installed wheel alone."""

from importlib.resources import files
from typing import TYPE_CHECKING, assert_type

import scmimic

model = scmimic.load(str(files("scmimic") / "data" / "pbmc3k.scmimic"))
assert_type(model, scmimic.Model)
assert_type(scmimic.__version__, str)

cells = model.with_de(fraction=0.1, rng=0).simulate(300, counts_per_cell=1_000, rng=1)
assert_type(scmimic.fit(cells, cell_type="cell_type", method="scdesign2", rng=0), scmimic.Model)
assert_type(scmimic.rogue(cells), float)
assert_type(scmimic.design.de_power(model, groups=("B", "NK"), n_cells=[20], replicates=2, rng=0), scmimic.design.Study)

if TYPE_CHECKING:
    # Strict mode reports an ignore that is not needed, so these mistakes must be found.
    scmimic.fit(cells, method="splatter")  # type: ignore[arg-type]
    model.simulate(300, depth=1_000)  # type: ignore[call-arg]
