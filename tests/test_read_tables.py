"""Count tables and cell tables, as R, GEO and spreadsheets write them."""

import gzip

import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scmimic._cli import main

COUNTS = "gene,c1,c2,c3\nCD3E,1,0,1200\nNA,0,5,2\n01,3,3,0\n"
EXPECTED = {
    "c1": {"CD3E": 1, "NA": 0, "01": 3},
    "c2": {"CD3E": 0, "NA": 5, "01": 3},
    "c3": {"CD3E": 1200, "NA": 2, "01": 0},
}
CELLS = "barcode,type,donor,time\nc3,NA,02,3\nc1,T cell,01,0.5\nc2,B,02,NA\n"
SPELLINGS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,,\n  \n"),
    "title": lambda text: "Counts of the pilot study\n\n" + text,
    "padded title": lambda text: "Pilot,,,\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "short header": lambda text: text.partition(",")[2],
    "padding": lambda text: text.replace(",", " , "),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: "".join('"{}"\n'.format(line.replace(",", '","')) for line in text.splitlines()),
    "write.table": lambda text: text.replace("T cell", '"T cell"').partition(",")[2].replace(",", " "),
}


@pytest.fixture
def read(tmp_path):
    def read_texts(counts=COUNTS, cells=None, **options):
        (tmp_path / "counts.txt.gz").write_bytes(gzip.compress(counts.encode()))
        if isinstance(cells, str):
            (tmp_path / "cells.csv").write_bytes(cells.encode())
            cells = tmp_path / "cells.csv"
        return scmimic.read(tmp_path / "counts.txt.gz", cell_info=cells, **options)

    return read_texts


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_same_result(read, spell):
    adata = read(spell(COUNTS), spell(CELLS))
    assert adata.to_df().to_dict("index") == EXPECTED
    assert list(adata.obs) == ["type", "donor", "time"]
    assert list(adata.obs["type"]) == ["T cell", "B", "NA"]
    assert list(adata.obs["donor"]) == ["01", "02", "02"]
    np.testing.assert_array_equal(adata.obs["time"], [0.5, np.nan, 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("a\nb\nc\n", "one column only"),
        (COUNTS.replace("1200", ""), r"line 2 \('CD3E'\) has '' in column 'c3'"),
        (COUNTS.replace("1200", "NaN"), "has 'NaN' in column 'c3'"),
        (COUNTS.replace("1200", "#DIV/0!"), "has '#DIV/0!'"),
        (COUNTS.replace("1200", '"1,200"'), "has '1,200'"),
        (COUNTS.replace(",", ";").replace("1200", "1.000"), "has '1.000'"),
        ("gene,c1,c2\nA,1,NA\nB,2,NA\n", "has 'NA' in column 'c2'"),
        (COUNTS + "X,1,2\n", "line 5 has 3 fields, but the others have 4"),
        (COUNTS + "Total,4,8,1202\n", "last row is 'Total'"),
        ("Exported by,me\n" + COUNTS, "line 1 has 2 fields.*remove any lines above"),
        (",pilot,,main\n" + COUNTS, "line 1 has no name for column 3"),
        ("type,B,B,T\n" + COUNTS, r"line 2 \('gene'\) has 'c1'"),
        ("A,0,0,1\nB,1,2,3\n", "the columns have no names"),
        ("c1,c2,c3\n0,1,2\n0,3,4\n", "the rows have no names"),
        ("c1,c2,gene\n1,0,A\n2,3,B\n", "names of the rows must come first"),
        (COUNTS.replace("NA", ""), "row 2 of the counts has no name"),
    ],
)
def test_doubtful_counts_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=rf"counts\.txt\.gz: .*{message}"):
        read(text)


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "counts.txt").write_text(COUNTS, "utf-16")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        scmimic.read(tmp_path / "counts.txt")


def test_long_tables_equal_pandas(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).poisson(0.2, (1200, 1000))).add_prefix("c").add_prefix("g", axis=0)
    frame.to_csv(tmp_path / "counts.csv")
    pd.testing.assert_frame_equal(scmimic.read(tmp_path / "counts.csv").to_df(), frame.T, check_dtype=False)


def test_fractions_are_kept(read):
    assert read(COUNTS.replace("1200", "0.25")).X[2, 0] == 0.25


def test_cells_in_rows(read):
    text = pd.DataFrame(EXPECTED).T.assign(cluster=["a", "b", "a"]).to_csv()
    for adata in (read(text, genes_in="columns"), read(text, CELLS)):
        assert adata.to_df().to_dict("index") == EXPECTED
        assert list(adata.obs["cluster"]) == ["a", "b", "a"]
    with pytest.warns(UserWarning, match="looks like a barcode"):
        read(",A,B\nAAACCCAAGGAGAGTA-1,1,2\n")


def test_repeated_names(read):
    adata = read("gene,B,T,B,T,NK\nA,1,2,3,4,5\nA,0,0,0,0,1\n")
    assert list(adata.obs["cell_type"]) == ["B", "T", "B", "T", "NK"]
    assert list(adata.var_names) == ["A", "A-1"]
    with pytest.warns(UserWarning, match="several cells are named 'a'"):
        assert list(read("gene,a,b,c,d,a\nA,1,2,3,4,5\n").obs_names) == ["a", "b", "c", "d", "a-1"]


def test_the_join_goes_by_barcode(read):
    with pytest.warns(UserWarning, match=r"1 of 3 cells are not in cell_info.*'c2'"):
        adata = read(cells='"",cluster,id\n1,7,c9\n2,8,c3\n3,9,c1\n')
    assert adata.obs["cluster"].to_dict() == {"c1": 9, "c3": 8}
    assert adata.X.sum() == 1206
    frame = pd.DataFrame({"type": list("xyz")}, index=["c3", "c2", "c1"])
    assert list(read(cells=frame).obs["type"]) == list("zyx")
    assert list(read("gene,1,2\nA,1,2\n", ",id,type\n1,2,x\n2,1,y\n").obs["type"]) == ["y", "x"]
    assert list(read("gene,AC.1,GT.2\nA,1,2\n", "id,type\nGT-2,x\nAC,y\n").obs["type"]) == ["y", "x"]


def test_labels_that_look_alike_are_one(read):
    obs = read(cells="id,type\nc1,Müller glia\nc2,Mu\u0308ller\u00a0glia\nc3,Müller glia\0\n").obs
    assert set(obs["type"]) == {"Müller glia"}


def test_labels_stay_as_written(read):
    obs = read(cells="id;sub;n;x\nc1;1.1;4;0,5\nc2;1.10;;1e3\nc3;2;6;-2\n").obs
    assert list(obs["sub"]) == ["1.1", "1.10", "2"]
    assert obs["n"].tolist() == [4, pd.NA, 6]
    assert list(obs["x"]) == [0.5, 1000, -2]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("id,type\nx1,B\nx2,T\nx3,T\n", "no column of cell_info has the names.*'c1'.*'x1'"),
        (pd.DataFrame({"type": list("BTT")}), "never matched by position"),
        (CELLS + "c1,B,01,0.5\n", "differing rows for 'c1'"),
        (CELLS + "c4,B\n", r"cells\.csv: line 5 has 2 fields"),
        (CELLS + 'c4,"B,01,1\n', "quotes do not match"),
        (CELLS.replace("donor", "type"), "several columns are named 'type'"),
    ],
)
def test_doubtful_cell_tables_name_the_cause(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells=cells)


def test_the_command_line_fits_tables(pilot, model, method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pilot.to_df().to_csv("counts.csv.gz")
    pilot.obs[::-1].to_csv("cells.csv")
    line = f"fit counts.csv.gz --cell-info cells.csv --cell-type cell_type --method {method} --seed 0 -o"
    assert CliRunner().invoke(main, f"{line} m.scmimic").exit_code == 0
    assert scmimic.load("m.scmimic") == model
    assert "must end in .scmimic" in CliRunner().invoke(main, f"{line} cells.csv").stderr


def test_a_title_above_two_columns_and_row_numbers_change_nothing(tmp_path):
    (tmp_path / "counts.csv").write_text('"","gene","c1","c2"\n"1","A",1,2\n"2","B",0,5\n')
    (tmp_path / "cells.csv").write_text("Cell annotations\nbarcode,cluster\nc2,T\nc1,NK\n")
    adata = scmimic.read(tmp_path / "counts.csv", cell_info=tmp_path / "cells.csv")
    assert (list(adata.var_names), list(adata.obs["cluster"])) == (["A", "B"], ["NK", "T"])


def test_a_small_table_without_a_header_is_refused(tmp_path):
    (tmp_path / "counts.csv").write_text("A,1,2,0\nB,3,4,1\nC,0,0,1\n")
    with pytest.raises(ValueError, match="no names"):
        scmimic.read(tmp_path / "counts.csv")
