"""What effects cost, and masking beside plain NumPy: `python benches/truth.py COUNTS.h5ad`.

The file needs `obs["cell_type"]`.
"""

import sys

import anndata
import numpy as np
import scmimic
from measure import best_time, peak_memory
from scipy import sparse

N_NONZEROS = 100_000_000


def numpy_mask(counts, scheme, proportion, rng):
    """Partitions where it can, and sorts once where each gene needs its own ranks."""
    keys = rng.random(counts.nnz)
    if scheme.startswith("quantile"):
        keys += counts.data
    if scheme in ("quantile_same", "quantile_per_gene", "random_per_gene"):
        positives = np.bincount(counts.indices, minlength=counts.shape[1])
        if scheme != "random_per_gene":
            order = np.argsort(keys + counts.indices * (counts.data.max() + 1.0))
            genes = counts.indices[order]
            keys[order] = (np.arange(counts.nnz) - (np.cumsum(positives) - positives)[genes] + 0.5) / positives[genes]
        if scheme != "quantile_same":
            means = np.bincount(counts.indices, counts.data, counts.shape[1]) / np.maximum(positives, 1)
            keys = np.log(keys) / (np.log(means + 1.01) ** 2)[counts.indices]
    rank = round(proportion * counts.nnz)
    goes = keys < np.partition(keys, rank)[rank]
    parts = []
    for flags in (~goes, goes):
        part = sparse.csr_matrix((counts.data * flags, counts.indices.copy(), counts.indptr.copy()), counts.shape)
        part.eliminate_zeros()
        parts.append(part)
    return parts


def main(path):
    model = scmimic.fit(anndata.read_h5ad(path), cell_type="cell_type", rng=0)

    def with_effects(n_donors):
        return model.with_de(rng=0).with_batches(4, log2_sd=0.3, rng=0).with_donors(n_donors, log2_sd=0.2, rng=0)

    plain = best_time(lambda: model.simulate(20_000, rng=0))
    for n_donors in (4, 40):
        edited = with_effects(n_donors)
        seconds = best_time(lambda edited=edited: edited.simulate(20_000, rng=0))
        megabytes = peak_memory(lambda edited=edited: edited.simulate(20_000, rng=0))
        print(f"DE, 4 batches, {n_donors} donors: {seconds / plain:.2f}x the plain time, {megabytes:.0f} MB")

    counts = model.simulate(round(N_NONZEROS / model.simulate(2_000, rng=0).X.nnz * 2_000), rng=0).X
    for scheme in ("random_all", "quantile_all", "random_per_gene", "quantile_same", "quantile_per_gene"):
        ours = best_time(lambda scheme=scheme: scmimic.mask(counts, scheme=scheme, proportion=0.5, rng=0), rounds=2)
        theirs = best_time(lambda scheme=scheme: numpy_mask(counts, scheme, 0.5, np.random.default_rng(0)), rounds=1)
        print(f"{scheme}, {counts.nnz:,} non-zeros: {ours:.2f} s, {theirs / ours:.1f}x NumPy", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
