"""Adding zeros to counts."""

from typing import get_args

from anndata import AnnData

from . import _core
from ._arguments import Rng, number, one_of, seed_of
from ._choices import Scheme
from ._counts import CountData, Counts
from ._derived import with_counts
from ._rows import Rows


def mask(
    adata: CountData,
    *,
    scheme: Scheme = "random_all",
    proportion: float,
    layer: str | None = None,
    round_counts: bool = False,
    rng: Rng = None,
    n_threads: int | None = None,
) -> AnnData:
    """Turn a share of the non-zero counts into zeros. Under one seed, a higher share contains a lower one.

    Parameters
    ----------
    adata
        Cells x genes counts. They are not changed.
    scheme
        Which counts go: any ("random_all"); the lowest of all ("quantile_all"); any, more often in genes with low
        counts ("random_per_gene"); the lowest of each gene, in equal shares ("quantile_same") or in larger shares
        for genes with low counts ("quantile_per_gene").
    proportion
        The share of the non-zero counts to remove.
    layer, round_counts
        As for `fit`.
    rng
        A seed or a NumPy generator.
    n_threads
        All cores by default. The result does not depend on it.

    Returns
    -------
    The same cells and annotations. `X` has the counts that remain and `layers["masked"]` those removed (CSR int32);
    `uns["scmimic_mask"]` has the settings and the seed.
    """
    one_of("scheme", scheme, get_args(Scheme))
    proportion, seed = number("proportion", proportion), seed_of(rng)
    counts = Counts(adata, layer=layer, round_counts=round_counts)
    kept, removed = _core.mask(counts.whole(), scheme, proportion, seed, n_threads)
    masked = with_counts(adata, counts, Rows(*kept))
    masked.layers["masked"] = Rows(*removed).to_scipy()
    masked.uns["scmimic_mask"] = {"scheme": scheme, "proportion": proportion, "seed": seed}
    return masked
