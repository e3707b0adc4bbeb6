"""The model as users hold it."""

from os import PathLike
from typing import Any, Literal, Unpack

from anndata import AnnData

from . import _core, _scdesign
from ._arguments import Rng, listing, seed_of
from ._curves import Curves
from ._edits import Edits
from ._files import naming
from ._request import CellRequest, RequestOptions, build_request, n_cells_in
from ._simulation import Simulation


class Model(Edits, Curves):
    """A fitted model, from `fit` or `load`. It never changes: an edit returns a new one."""

    effect_scores = _scdesign.effect_scores
    with_new_genes = _scdesign.with_new_genes
    with_path = _scdesign.with_path
    path_log2_fold_change = _scdesign.path_log2_fold_change
    simulate_separately = _scdesign.simulate_separately

    def simulate(
        self,
        n_cells: CellRequest,
        *,
        rng: Rng = None,
        n_threads: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> AnnData:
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
        if options.get("exact_total") or self.method == "scdesign":
            # Planning an exact total takes a pass over all cells, so first see that they fit.
            _core.ensure_room(self._handle, self._request(n_cells, options), n_threads)
        return self._simulation(n_cells, rng, n_threads, options).to_anndata()

    def simulate_to(
        self,
        path: str | PathLike[str],
        n_cells: CellRequest,
        *,
        compression: Literal["gzip", "zstd"] | None = None,
        client: Any = None,
        rng: Rng = None,
        n_threads: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> int:
        """Write the cells of `simulate` to a file, in memory that does not depend on their number.

        A failure leaves an older output as it was. The other arguments are those of `simulate`.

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

        Returns
        -------
        The seed that was used, which the output records too.
        """
        from ._write import write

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
    ) -> AnnData:
        """The cells of `simulate`, over a Dask array whose CSR chunks are drawn when they are computed.

        The arguments are those of `simulate`, but a task has one thread by default. `obs` holds the names and the
        labels in memory. What is drawn with the counts, such as `size_factor`, is a Dask array in `obsm`.
        """
        from ._lazy import ensure_room_for_names, to_lazy_anndata

        ensure_room_for_names(n_cells_in(self._request(n_cells, options)))
        return to_lazy_anndata(self._simulation(n_cells, rng, n_threads, options))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file. A failure leaves an older file as it was."""
        with naming(path) as file:
            self._handle.save(file)

    def _simulation(self, n_cells: CellRequest, rng: Rng, n_threads: int | None, options: RequestOptions) -> Simulation:
        genes = options.get("expected_counts")
        if isinstance(genes, bool):
            raise TypeError("expected_counts names genes; for all of them, pass model.genes")
        expected_genes = [] if genes is None else self._positions(genes)
        return Simulation(self, self._request(n_cells, options), seed_of(rng), n_threads, expected_genes)

    def _request(self, n_cells: CellRequest, options: RequestOptions) -> dict[str, Any]:
        if unknown := options.keys() - RequestOptions.__optional_keys__:
            raise TypeError(f"unknown option {listing(unknown)}; there are {listing(RequestOptions.__annotations__)}")
        of_counts: dict[str, Any] = {name: value for name, value in options.items() if name != "expected_counts"}
        return build_request(self._summary, n_cells, **of_counts)


def load(path: str | PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote. Nothing in the file is run."""
    with naming(path) as file:
        return Model(_core.Model.load(file))
