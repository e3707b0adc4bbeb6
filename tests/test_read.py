"""Reading the binary formats, against the known totals of real files and against scanpy."""

import gzip
import shutil
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import sparse


@pytest.fixture
def real(shared):
    return lambda name: shared(f"data/formats/{name}")


@pytest.mark.parametrize(
    ("name", "options", "shape", "total"),
    [
        ("10x_v2_mtx_chr21", {}, (12, 343), 12),
        ("10x_v3_mtx_chr21", {}, (1107, 507), 41549),
        ("10x_v3_mtx_cellranger6", {}, (587, 50), 274980),
        ("10x_v2.h5", {}, (12, 343), 12),
        ("10x_v2_two_genomes.h5", {"genome": "another_genome"}, (12, 343), 13),
        ("10x_v3.h5", {}, (1107, 507), 41549),
        ("10x_v3_antibody.h5", {}, (200, 50), 2764),
        ("10x_v3_antibody.h5", {"feature_type": "Antibody Capture"}, (200, 30), 153232),
        ("10x_v3_antibody.h5", {"feature_type": "all"}, (200, 80), 155996),
        ("anndata_v0.5_pbmc68k_reduced.h5ad", {}, (700, 765), -243.68),
        ("anndata_v0.6.22_mini.h5ad", {}, (3, 5), 15),
        ("osmFISH.loom", {}, (6471, 33), 1248106),
        ("GSM1544799_SpeciesMix_HundredSTAMPs_MOUSE.digital_expression.txt.gz", {}, (86, 13014), 788060),
        ("pbmc_raw.txt", {}, (80, 230), 19633),
        ("spacexr_dge.csv", {}, (475, 384), 1177794),
        ("sample_BM1_50.rds", {}, (50, 33694), 154941),
        ("mouse_sie_10x_demo.rds", {}, (2160, 1000), 1161678),
        ("astrocytes.rds", {}, (49, 11543), 162855111),
        ("oligodendrocytes.rds", {}, (38, 9763), 85223107),
        ("muscat_example_sce.RESAVED.rds", {}, (1556, 1267), 2338396),
    ],
)
def test_real_files_have_their_shape_and_total(real, name, options, shape, total):
    adata = scmimic.read(real(name), **options)
    assert adata.shape == shape
    assert adata.X.astype(float).sum() == pytest.approx(total, abs=0.01)
    assert adata.obs_names.is_unique
    assert adata.var_names.is_unique
    assert list(adata.var_names) == list(adata.var_names.str.strip())
    if not name.endswith(".h5ad"):
        assert (adata.X.format, adata.X.dtype) == ("csr", np.int32)


@pytest.mark.parametrize("name", ["10x_v2.h5", "10x_v3.h5", "10x_v2_mtx_chr21", "10x_v3_mtx_chr21"])
def test_10x_equals_scanpy(real, name):
    import scanpy as sc

    ours, theirs = scmimic.read(real(name)), (sc.read_10x_h5 if ".h5" in name else sc.read_10x_mtx)(real(name))
    assert (ours.X != theirs.X).nnz == 0
    assert list(ours.obs_names) == list(theirs.obs_names)
    assert list(ours.var_names) == list(theirs.var_names)
    assert list(ours.var["gene_ids"]) == list(theirs.var["gene_ids"])


@pytest.mark.parametrize(
    ("name", "raw"), [("anndata_v0.6.22_mini.h5ad", False), ("anndata_v0.5_pbmc68k_reduced.h5ad", True)]
)
def test_old_encodings_can_stay_on_disk(real, name, raw):
    backed, loaded = (scmimic.read(real(name), raw=raw, backed=backed) for backed in (True, False))
    assert (sparse.csr_matrix(backed.X[:]) != loaded.X).nnz == 0
    assert backed.obs.equals(loaded.obs)


def test_labels_come_along(real, dataset):
    assert scmimic.read(real("osmFISH.loom")).obs["ClusterName"].iloc[0] == "Inhibitory CP"
    haber = scmimic.read(real("mouse_sie_10x_demo.rds"))
    assert list(haber.obs["cell_type"]) == list(dataset("haber_intestine_10x_demo").obs["cell_type"])
    experiment, kang = scmimic.read(real("muscat_example_sce.RESAVED.rds")), dataset("kang_ifnb_10x")
    assert (experiment.X != kang.X).nnz == 0
    assert list(experiment.obs["cluster_id"]) == list(kang.obs["cell_type"])
    assert (experiment.var_names[0], experiment.var["ENSEMBL"].iloc[0]) == ("HES4", "ENSG00000188290")
    assert experiment.layers["logcounts"].dtype == np.float64
    assert experiment.obsm["TSNE"].shape == (1556, 2)


def write_mtx(folder, prefix="", features="ENSG1\tNA\nENSG2\tA\nENSG3\tA\n", name="genes"):
    folder.mkdir(exist_ok=True, parents=True)
    matrix = "%%MatrixMarket matrix coordinate integer general\n3 2 3\n1 1 5\n2 2 6\n3 1 7\n"
    (folder / f"{prefix}matrix.mtx.gz").write_bytes(gzip.compress(matrix.encode()))
    (folder / f"{prefix}{name}.tsv").write_text(features)
    (folder / f"{prefix}barcodes.tsv").write_text("01\n02\n")


def test_geo_prefixes_and_awkward_names(tmp_path):
    write_mtx(tmp_path, "GSM1_ctrl_")
    adata = scmimic.read(tmp_path)
    assert adata.X.toarray().tolist() == [[5, 0, 7], [0, 6, 0]]
    assert (list(adata.obs_names), list(adata.var_names)) == (["01", "02"], ["NA", "A", "A-1"])
    write_mtx(tmp_path, "GSM2_stim.", "B\nC\nD\n", "features")
    with pytest.raises(ValueError, match=r"GSM1_ctrl_matrix.*GSM2_stim.*give the path of one"):
        scmimic.read(tmp_path)
    assert list(scmimic.read(tmp_path / "GSM2_stim.matrix.mtx.gz").var_names) == ["B", "C", "D"]


def test_two_genomes_are_a_question(real, tmp_path):
    write_mtx(tmp_path / "v2" / "hg19")
    write_mtx(tmp_path / "v2" / "mm10", features="x\ny\nz\n")
    features = "hg19_ENSG1\ta\tGene Expression\nmm10___ENSMUSG1\tb\tGene Expression\nCD3\tc\tAntibody Capture\n"
    write_mtx(tmp_path / "v3", features=features, name="features")
    for path in (real("10x_v2_two_genomes.h5"), tmp_path / "v2", tmp_path / "v3"):
        with pytest.raises(ValueError, match=r"several genomes.*hg19.*genome="):
            scmimic.read(path)
    assert list(scmimic.read(tmp_path / "v2", genome="mm10").var_names) == ["x", "y", "z"]
    assert list(scmimic.read(tmp_path / "v3", genome="mm10").var_names) == ["b"]
    assert list(scmimic.read(tmp_path / "v3", genome="all").var_names) == ["a", "b"]
    assert list(scmimic.read(tmp_path / "v3", feature_type="Antibody Capture").var_names) == ["c"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_type": "Peaks"}, "no 'Peaks'.*'Gene Expression'"),
        ({"genome": "mm10"}, "no 'mm10'.*'GRCh38_chr21'"),
        ({"raw": True}, "only .h5ad and .zarr"),
        ({"genes_in": "cols"}, "genes_in must be one of"),
    ],
)
def test_options_that_do_not_fit_the_file(real, options, message):
    with pytest.raises(ValueError, match=message):
        scmimic.read(real("10x_v3.h5"), **options)


@pytest.mark.parametrize(
    "name",
    [
        "10x_v3.h5",
        "osmFISH.loom",
        "anndata_v0.6.22_mini.h5ad",
        "sample_BM1_50.rds",
        "GSM1544799_SpeciesMix_HundredSTAMPs_MOUSE.digital_expression.txt.gz",
    ],
)
def test_truncated_and_foreign_files_are_named(real, tmp_path, name):
    whole = real(name).read_bytes()
    for content in (whole[: len(whole) // 2], b"<html>Not found</html>", b""):
        (tmp_path / name).write_bytes(content)
        with pytest.raises((ValueError, OSError), match=name):
            scmimic.read(tmp_path / name)


def test_wrong_files_say_what_is_wrong(real, tmp_path):
    write_mtx(tmp_path / "header", features="id\tname\na\ta\nb\tb\nc\tc\n")
    write_mtx(tmp_path / "alone")
    (tmp_path / "alone" / "barcodes.tsv").unlink()
    (tmp_path / "counts.xlsx").touch()
    (tmp_path / "empty").mkdir()
    shutil.copyfile(real("anndata_v0.6.22_mini.h5ad"), tmp_path / "anndata.h5")
    shutil.copyfile(real("10x_v3.h5"), tmp_path / "indices.h5")
    with h5py.File(tmp_path / "indices.h5", "r+") as file:
        file["matrix/indices"][0] = 507
    for name, message in {
        "header": "4 lines of genes",
        "alone": "needs one of 'barcodes.tsv'",
        "counts.xlsx": "must end in",
        "anndata.h5": "end its name in .h5ad",
        "indices.h5": "indices must be < 507",
        "absent.csv": "No such file",
        "empty": "holds no matrix.mtx",
    }.items():
        with pytest.raises((ValueError, OSError), match=message):
            scmimic.read(tmp_path / name)


def test_r_data_frames_and_lists(tmp_path):
    import rdata

    rdata.write_rds(
        tmp_path / "frame.rds", pd.DataFrame({"c1": [1.0, 0], "c2": [2.0, 3]}, pd.Index(["A", "B"], object))
    )
    frame = scmimic.read(tmp_path / "frame.rds").to_df()
    assert frame.to_dict("index") == {"c1": {"A": 1, "B": 0}, "c2": {"A": 2, "B": 3}}
    rdata.write_rds(tmp_path / "list.rds", {"a": np.ones(2)})
    with pytest.raises(ValueError, match="it holds a list"):
        scmimic.read(tmp_path / "list.rds")


def test_a_missing_extra_is_named(real, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(ImportError, match=r"scmimic\[r\]"):
        scmimic.read(real("astrocytes.rds"))


@pytest.mark.parametrize("backed", [False, True])
def test_raw_counts_behind_normalised_ones(pilot, model, method, tmp_path, backed):
    adata = anndata.AnnData(sparse.csr_matrix(pilot.X[:, :5] / 3), obs=pilot.obs, var=pilot.var[:5])
    adata.raw = pilot
    adata.write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(ValueError, match="--raw"):
        scmimic.fit(scmimic.read(tmp_path / "a.h5ad", backed=backed))
    counts = scmimic.read(tmp_path / "a.h5ad", raw=True, backed=backed)
    assert scmimic.fit(counts, cell_type="cell_type", method=method, rng=0) == model


def test_matrix_market_entries_that_scipy_misreads_or_crashes_on(tmp_path):
    write_mtx(tmp_path)
    header = b"%%MatrixMarket matrix coordinate integer general\n3 2 3\n"
    (tmp_path / "matrix.mtx").write_bytes(header + b"1 1 1e5\n2 1 2.5\n3 2 4 ")
    assert list(scmimic.read(tmp_path / "matrix.mtx").X.data) == [100_000, 2.5, 4]
    (tmp_path / "matrix.mtx").write_bytes(header + b"1 1 1\n2 1 2" + bytes(99))
    with pytest.raises(ValueError, match="damaged"):
        scmimic.read(tmp_path / "matrix.mtx")
