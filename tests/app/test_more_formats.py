import bz2
import gzip
import lzma
import os
import pickle
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse as sp

import regretlab as rl
from regretlab.cli import main
from regretlab.readers import Layout, read
from regretlab.readers.iterates import read_iterates

X = np.array([[1.5, -2], [0.123456789012345, 300], [-1, 1e-7], [4, 0]])
WORDS, Y = ["yes", "no", "yes", "no"], np.array([1, -1, 1, -1])
HEADER, BODY = ["a", "b", "label"], [[*row, word] for row, word in zip(X.tolist(), WORDS, strict=True)]
CSV = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *BODY]).encode()

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("data.xlsx")
    return "data.xlsx"


def archive(members):
    with zipfile.ZipFile("data.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return "data.zip"


def written(name, content):
    Path(name).write_bytes(content)
    return name


def arrays(name, **named):
    np.savez_compressed(name, **named) if name.endswith(".npz") else scipy.io.savemat(name, named)
    return name


def assert_clean(path, target, **options):
    data = read(path, target, labels=True, **options)
    assert np.array_equal(data.X, X) and np.array_equal(data.y, Y)


SHEETS = {
    "clean": [HEADER, *BODY],
    "no header": BODY,
    "title": [["Results of 2024"], [], HEADER, *BODY],
    "title and date": [["Results"], ["Exported on", date(2024, 5, 1)], [], HEADER, *BODY],
    "empty rows": [[], HEADER, [], *BODY[:2], [], [" "], *BODY[2:], [], [""]],
    "margin": [["Results"], [], *([None, *row] for row in [HEADER, *BODY])],
    "margin and no header": [[], *([None, None, *row] for row in BODY)],
    "spacer column": [[a, None, b, label] for a, b, label in [HEADER, *BODY]],
    "numbers as text": [HEADER, *(list(map(str, row)) for row in BODY)],
    "odd names": [["# of\nrooms", 'size,\t"m"', "label"], *BODY],
}


@pytest.mark.parametrize("rows", SHEETS.values(), ids=SHEETS)
def test_a_sheet_as_people_save_it_reads_as_the_clean_csv(rows):
    assert_clean(workbook(data=rows), "-1")
    assert_clean(written("clean.csv", CSV), "-1")
    if rows[-1] == BODY[-1] and HEADER in rows:
        assert_clean("data.xlsx", "label")


def test_a_sheets_dates_and_totals_are_treated_as_a_csvs():
    prices = [[date(2024, 1, day), 10.0 + day, 20.0 - day] for day in (2, 3, 4)]
    data = read(workbook(data=[["Date", "a", "b"], *prices]), drop=["Date"], quotes="prices")
    assert np.allclose(data.X, [[13 / 12, 17 / 18], [14 / 13, 16 / 17]])
    path = workbook(data=[HEADER, *BODY, [], [*X.sum(axis=0), "no"]])
    with pytest.raises(rl.InputError, match=r"line 7\) is the sum"):
        read(path, "label", labels=True)
    assert_clean(path, "label", layout=Layout(skip_footer=1))


def test_packed_files():
    assert_clean(written("data.csv.xz", lzma.compress(CSV)), "label")
    assert_clean(archive({"d/": b"", "d/x.csv": CSV, "__MACOSX/d/._x.csv": b"\0", "d/.DS_Store": b"\0"}), "label")
    assert_clean(archive({"x.csv.gz": gzip.compress(CSV), "README": b"Hello"}), "label", part="x.csv.gz")
    book = Path(workbook(notes=[["Hello"]], data=[HEADER, *BODY])).read_bytes()
    assert_clean(archive({"x.xlsx": book}), "label", part="data")
    assert_clean(archive({"d/x.xlsx": book, "README": b"Hello"}), "label", part="d/x.xlsx/data")
    assert_clean(workbook(hidden=["old"], old=[[1, 2]], data=[HEADER, *BODY]), "label")


@pytest.mark.parametrize("name", ["data.npz", "data.mat"])
def test_named_arrays(name):
    assert_clean(arrays(name, both=np.c_[X, Y]), "-1")
    assert_clean(arrays(name, X=X, y=Y), "y")
    assert_clean(arrays(name, X=X, y=np.array(WORDS)), "y")
    assert_clean(arrays(name, X=X, y=Y[:, None], X_test=-X, about={"k": 1}), "y", part="X")
    assert np.array_equal(read(arrays(name, X=X[:, 0], y=Y), "y").X, X[:, :1])


def test_sparse_matrices_and_matlabs_text():
    assert_clean(arrays("data.mat", X=sp.csc_array(X), y=Y), "y")
    sp.save_npz("data.npz", sp.csr_array(np.c_[X, Y]))
    assert_clean("data.npz", "-1")
    np.savetxt("data.mat", np.c_[X, Y])
    assert_clean("data.mat", "-1")
    assert_clean(written("really-text.xls", CSV), "label")


def test_iterates():
    pd.DataFrame(X).to_excel("frame.xlsx")
    for path in "frame.xlsx", arrays("w.npz", W=X), arrays("w.mat", W=X):
        assert np.array_equal(read_iterates(Path(path), (2,), 3).X, X)


def test_the_command_takes_a_part(capsys):
    path = workbook(notes=[["Hello"]], data=[["Results"], HEADER, *BODY])
    assert main(["run", path, "--part", "data", "--target", "label", "--loss", "logistic"]) == 0
    assert "4 rows and 3 columns of .xlsx" in capsys.readouterr().out


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


MISTAKES = [
    (lambda: workbook(one=BODY, two=BODY), {}, "2 sheets, 'one', 'two'; choose one with --part"),
    (lambda: workbook(one=BODY), {"part": "two"}, "no sheet 'two', only 'one'"),
    (lambda: workbook(), {}, "no sheet with data"),
    (lambda: workbook(one=[["Title"], [], ["a", "b"], [1, 2], [3]]), {}, r"line 5\), column 'b': the value is missing"),
    (lambda: workbook(one=[["a", "b"], [1, 2], ["#DIV/0!", "#N/A"], [3, 4]]), {}, r"missing \('#DIV/0!'\)"),
    (lambda: archive({"a.csv": CSV, "b.csv": CSV}), {}, "2 members, 'a.csv', 'b.csv'"),
    (lambda: archive({"a.xlsx": b"", "b.csv": CSV}), {"part": "Sheet1"}, "no member 'Sheet1'.*MEMBER/NAME"),
    (lambda: archive({}), {}, "no member"),
    (lambda: archive({"a.csv": CSV}), {"part": "b.csv"}, "no part 'b.csv'"),
    (lambda: arrays("a.npz", X=X, y=Y), {}, "2 arrays, 'X', 'y'.*--target"),
    (lambda: arrays("a.mat", X=X.T, y=Y), {"target": "y"}, "each of the 2 rows of 'X'"),
    (lambda: arrays("a.mat", s={"X": X}), {}, "'s' is a struct"),
    (lambda: arrays("a.mat", X=X * 1j), {}, "real numbers"),
    (lambda: arrays("a.npz", X=np.array([Trap()])), {}, "'X' cannot be read.*astype"),
    (lambda: written("a.pkl", pickle.dumps(Trap())), {}, "a pickle"),
    (lambda: written("a.npz", pickle.dumps(Trap())), {}, "a pickle"),
    (lambda: written("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"), {}, "MATLAB 7.3.*'-v7'"),
    (lambda: written("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0"), {}, "Excel workbook, a format that"),
    (lambda: written("a.ods", Path(archive({"content.xml": b""})).read_bytes()), {}, "OpenDocument"),
    (lambda: written("a.csv", b"\x89HDF\r\n\x1a\n\0\0"), {}, "HDF5"),
    (lambda: written("a.csv.tar.gz", gzip.compress(b"a.csv\0\0")), {}, "tar"),
    (lambda: written("a.json", pd.DataFrame(X).to_json().encode()), {}, "JSON"),
    (lambda: written("a.csv", b"\n\n<!DOCTYPE html>\n<html>\n"), {}, "a web page.*raw file"),
    (lambda: written("a.xls", pd.DataFrame(X).to_html().encode()), {}, "a web page"),
    (lambda: written("a.xml", pd.DataFrame(X, columns=["a", "b"]).to_xml(parser="etree").encode()), {}, "XML"),
    (lambda: written("a.arff", b"% Iris\n\n@RELATION iris\n@attribute a real\n@data\n1\n2\n"), {}, "ARFF"),
    (lambda: written("a.mtx", b"%%MatrixMarket matrix array real general\n2 1\n1\n2\n"), {}, "Matrix Market"),
    (lambda: written("a.orc", b"ORC\x11\0\0"), {}, "ORC"),
    (lambda: written("a.csv", gzip.compress(CSV)), {}, "a gzip file under another name; end its name with .gz"),
    (lambda: written("a.txt", bz2.compress(CSV)), {}, "a bzip2 file under"),
    (lambda: written("a.npy", lzma.compress(CSV)), {}, "an xz file under"),
    (lambda: written("a", pa.compress(CSV, "zstd", asbytes=True)), {}, "a Zstandard file under"),
    (lambda: Path(workbook(data=BODY)).rename("a.csv"), {}, "a zip archive under.*xlsx"),
    (lambda: archive({"a.zip": Path(archive({"a.csv": CSV})).read_bytes()}), {}, "a zip archive inside it"),
    (lambda: written("a.csv.gz", gzip.compress(gzip.compress(CSV))), {}, "a gzip file inside it"),
    (lambda: written("a.zip", gzip.compress(CSV)), {}, "not packed as its name says"),
    (lambda: written("a.csv", pd.DataFrame(BODY, columns=HEADER).to_parquet()), {}, "a Parquet file under"),
    (lambda: Path(arrays("a.mat", X=X)).rename("a.dat"), {}, "a MATLAB file under"),
    (lambda: np.save("a.npy", X) or Path("a.npy").rename("a.npz"), {}, "a NumPy array under"),
]


@pytest.mark.parametrize(("make", "options", "cause"), MISTAKES, ids=[cause for *_, cause in MISTAKES])
def test_the_cause_is_named(make, options, cause):
    with pytest.raises(rl.InputError, match=cause):
        read(make(), **options)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    "make",
    [
        lambda: workbook(data=X.tolist()),
        lambda: archive({"a.csv": CSV}),
        lambda: written("a.csv.xz", lzma.compress(CSV)),
        lambda: arrays("a.npz", X=X),
        lambda: arrays("a.mat", X=X),
    ],
)
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_file_that_is_cut_short_is_refused(make, share):
    path = Path(make())
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(rl.InputError, match=r"damaged|cannot be read"):
        read(path)
