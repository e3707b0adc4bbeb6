"""The same cells at a lower depth."""

from anndata import AnnData

from . import _core
from ._arguments import Rng, number, seed_of
from ._counts import CountData, Counts
from ._derived import with_counts
from ._rows import Rows


def thin(
    adata: CountData,
    fraction: float,
    *,
    layer: str | None = None,
    round_counts: bool = False,
    rng: Rng = None,
    n_threads: int | None = None,
) -> AnnData:
    """Keep each counted molecule with a given chance, as a shallower run would have.

    Parameters
    ----------
    adata
        Cells x genes raw counts, as for `fit`. They are not changed.
    fraction
        The expected share of the counts to keep, from 0 to 1.
    layer, round_counts
        As for `fit`.
    rng
        A seed or a NumPy generator.
    n_threads
        All cores by default. The counts do not depend on it.

    Returns
    -------
    The same cells and genes. `X` is CSR int32, and `uns["scmimic_thin"]` has the `fraction` and `seed`.
    `obs`, `var`, `obsm`, `varm` and `uns` are copied as they are; layers, graphs and `raw` are left out.
    """
    fraction, seed = number("fraction", fraction), seed_of(rng)
    counts = Counts(adata, layer=layer, round_counts=round_counts)
    thinned = with_counts(adata, counts, Rows(*_core.thin(counts.whole(), fraction, seed, n_threads)))
    thinned.uns["scmimic_thin"] = {"fraction": fraction, "seed": seed}
    return thinned
