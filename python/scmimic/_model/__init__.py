"""The model as users hold it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import Rng, listing, numbers_by_name, one_of, seed_of, whole_number
from .._choices import Compression
from .._files import AnyPath, naming
from .curves import Curves
from .edits import Edits
from .request import CellRequest, RequestOptions, build_request, n_cells_in

# AnnData takes a second to import, which reading or editing a model does not need.
if TYPE_CHECKING:
    from anndata import AnnData

    from .._simulation import Simulation


class Model(Edits, Curves):
    """A fitted model, from `fit` or `load`. It never changes: an edit returns a new one."""

    def simulate(
        self,
        n_cells: CellRequest,
        *,
        rng: Rng = None,
        n_threads: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> "AnnData":
        """Draw new cells.

        Parameters
        ----------
        n_cells
            A number, a mapping from cell types to numbers, or a DataFrame with a row for each cell, whose order is
            kept. Its columns are `cell_type`, the model's `covariates` and, if wanted, `size_factor`.
            With positions it also needs `pseudotime` (or the fitted columns), or `spatial_x` and `spatial_y`.
        proportions
            With a number of cells: the share of each type, in place of the fitted ones.
        exact_shares
            With a number of cells: round the shares to whole cells, where they are otherwise drawn.
        counts_per_cell, total_counts
            The expected depth, reached by scaling every mean by one factor. By default it is the fitted depth.
        exact_total
            Multinomial resequencing: draw exactly the expected total from the genes' expression levels.
        expected_counts
            Genes whose noise-free mean in each cell is wanted: base mean x size x effects, at the requested depth.
        rng
            A seed or a NumPy generator.
        n_threads
            All cores by default. The counts do not depend on it.

        Returns
        -------
        Cells x the input's genes. `X` is CSR int32; `obs` has `cell_type` and each covariate (categorical) and
        `size_factor` (float32); `uns["scmimic"]` has the `seed`, `depth_factor`, `method` and `version`.
        `varm` has the model's true fold changes, if any. `obsm["expected_counts"]` (float32) has a column for each
        gene asked for, as listed in `uns["scmimic"]["expected_genes"]`.
        Positions are in `obs["pseudotime"]` or `obsm["spatial"]` (float64).
        """
        request = self._request(n_cells, options)
        if request["exact_total"] or self.method == "scdesign":
            # Planning an exact total takes a pass over all cells, so first see that they fit.
            _core.ensure_room(self._handle, request, n_threads)
        return self._planned(request, rng, n_threads, options).to_anndata()

    def simulate_to(
        self,
        path: AnyPath,
        n_cells: CellRequest,
        *,
        compression: Compression | None = None,
        client: Any = None,
        rng: Rng = None,
        n_threads: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> int:
        """Write the cells of `simulate` to a file, in memory that does not depend on their number.

        A failure leaves an older output as it was.

        Parameters
        ----------
        path
            Ends in .h5ad, .zarr or .h5 (10x). A folder, or a name without an extension, gets 10x Matrix Market
            files. The 10x formats come with tables of the labels and the ground truth.
        compression
            "gzip" is slower than the sampler. "zstd" is quick, and only for Zarr.
        client
            For Zarr: a `distributed.Client`. Its workers draw and write the cells, with one thread a task by
            default, and must all reach `path`.
        n_cells, rng, n_threads, **options
            As for `simulate`.

        Returns
        -------
        The seed that was used, which the output records too.
        """
        from .._write import write

        simulation = self._simulation(n_cells, rng, n_threads, options)
        write(simulation, path, compression=compression, client=client)
        return simulation.seed

    def simulate_lazy(
        self,
        n_cells: CellRequest,
        *,
        rng: Rng = None,
        n_threads: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> "AnnData":
        """The cells of `simulate`, over a Dask array whose CSR chunks are drawn when they are computed.

        `obs` holds the names and the labels in memory. What is drawn with the counts, such as `size_factor`, is a
        Dask array in `obsm`.

        Parameters
        ----------
        n_cells, rng, **options
            As for `simulate`.
        n_threads
            Of each task. One by default.
        """
        from .._lazy import ensure_room_for_names, to_lazy_anndata

        request = self._request(n_cells, options)
        ensure_room_for_names(n_cells_in(request))
        return to_lazy_anndata(self._planned(request, rng, n_threads, options))

    def simulate_separately(
        self,
        n_cells: "Mapping[str, int] | pd.Series[int]",
        *,
        total_counts: "float | Mapping[str, float] | pd.Series[float]",
        by: str = "cell_type",
        rng: Rng = None,
        n_threads: int | None = None,
    ) -> "AnnData":
        """Draw groups of cells that are sequenced in libraries of their own. In `simulate` they share one.

        Parameters
        ----------
        n_cells
            The number of cells of each group.
        total_counts
            The exact total of every library, or of each group's.
        by
            What the groups are: "cell_type" or, in a model of one type, a covariate such as "state".
        rng
            A seed or a NumPy generator.
        n_threads
            All cores by default. The counts do not depend on it.

        Returns
        -------
        As `simulate`, with the libraries in the given order. `uns["scmimic"]["depth_factor"]` has one value for each.
        """
        from .._simulation import joined

        one_of("by", by, ["cell_type", *self.covariates])
        others = {"cell_type": self.cell_types, **self.covariates}
        if by != "cell_type" and (mixed := [name for name in others if name != by and len(others[name]) > 1]):
            raise ValueError(
                f"by={by!r} needs a model in which nothing else varies, but it has several levels of {listing(mixed)}; "
                "keep one cell type with subset, or give simulate a table of cells for each library"
            )
        if not (groups := numbers_by_name("n_cells", n_cells)):
            raise ValueError("n_cells must name at least one group")
        is_each = isinstance(total_counts, pd.Series | Mapping)
        totals = numbers_by_name("total_counts", total_counts if is_each else dict.fromkeys(groups, total_counts))
        if totals.keys() != groups.keys():
            raise KeyError(f"total_counts must name the groups of n_cells: {listing(groups)}")
        seed = seed_of(rng)
        libraries = []
        for (group, size), stream in zip(groups.items(), np.random.SeedSequence(seed).spawn(len(groups)), strict=True):
            size = whole_number(f"n_cells[{group!r}]", size, minimum=1)
            cells = {group: size} if by == "cell_type" else pd.DataFrame({by: group}, index=range(size))
            libraries.append(
                self.simulate(cells, total_counts=totals[group], exact_total=True, rng=stream, n_threads=n_threads)
            )
        return joined(libraries, ["cell_type", *self.covariates], seed)

    def save(self, path: AnyPath) -> None:
        """Write the model to one file at `path`. A failure leaves an older file as it was."""
        with naming(path) as file:
            self._handle.save(file)

    def _simulation(
        self, n_cells: CellRequest, rng: Rng, n_threads: int | None, options: RequestOptions
    ) -> "Simulation":
        return self._planned(self._request(n_cells, options), rng, n_threads, options)

    def _request(self, n_cells: CellRequest, options: RequestOptions) -> dict[str, Any]:
        return build_request(self._summary, n_cells, options)

    def _planned(
        self, request: dict[str, Any], rng: Rng, n_threads: int | None, options: RequestOptions
    ) -> "Simulation":
        from .._simulation import Simulation

        genes = options.get("expected_counts")
        if isinstance(genes, bool):
            raise TypeError("expected_counts names genes; for all of them, pass model.genes")
        return Simulation(self, request, seed_of(rng), n_threads, [] if genes is None else self._gene_indices(genes))


def load(path: AnyPath) -> Model:
    """Open the model that `Model.save` wrote to `path`. Nothing in the file is run."""
    with naming(path) as file:
        return Model(_core.Model.load(file))
