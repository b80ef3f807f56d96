import bz2
import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import regretlab as rl
from regretlab.readers import Data, Layout, read

CLEAN = "a,b,label\n1.5,-2,yes\n0.25,3e2,no\n-1,0.125,yes\n"
BODY = CLEAN.partition("\n")[2]
X, Y = [[1.5, -2], [0.25, 300], [-1, 0.125]], [1, -1, 1]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(content, target=None, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name, target, **options)

    return load


SAME = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark without a header": BODY.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.replace("a,b", "é,°C").encode("cp1252"),
    "decimal commas": EUROPEAN,
    "decimal commas without a header": EUROPEAN.partition("\n")[2],
    "quoted decimal commas": 'a,b,label\n"1,5",-2,yes\n"0,25",300,no\n-1,"0,125",yes\n',
    "all quoted, with tabs": "".join('"' + line.replace(",", '"\t"') + '"\n' for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " , "),
    "aligned": "  " + CLEAN.replace(",", "    "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "title": "Results of 2024\n\n" + CLEAN,
    "padded title": "Results;;\n;;\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": "a,b,label\n" + BODY.replace("\n", ",\n"),
    "name on two lines": CLEAN.replace("a,b", '"a\nin kg",b'),
    "no header": BODY,
    "typeset signs": CLEAN.replace("-", "−").replace("1.5", "+1.5"),
    "mixed case": CLEAN.replace("yes", "YES", 1),
}


@pytest.mark.parametrize("name", SAME)
def test_each_way_of_writing_a_table_gives_the_same_numbers(load, name):
    data = load(SAME[name], "3", labels=True)
    assert (data.X.tolist(), data.y.tolist(), data.classes) == (X, Y, {"no": -1, "yes": 1})


@settings(max_examples=40)
@given(
    arrays(float, st.tuples(st.integers(2, 4), st.integers(2, 4)), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", "."), ("|", ".")]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_to_the_last_bit(tmp_path_factory, values, marks, header):
    file, values[-1, -1] = tmp_path_factory.mktemp("csv") / "data.txt", 0.5
    frame = pd.DataFrame(values).add_prefix("x")
    frame.to_csv(file, sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_array_equal(read(file).X, values)


@pytest.mark.parametrize(
    ("content", "target", "message"),
    [
        (CLEAN.replace("0.25", ""), "label", r"row 2 \(line 3\), column 'a': the value is missing"),
        (CLEAN.replace("\n", "\n\n").replace("3e2", "n/a"), "label", r"row 2 \(line 5\), column 'b'.*missing"),
        (CLEAN.replace("3e2", "1e999"), "label", "column 'b': '1e999' is not a finite number"),
        (CLEAN.replace("no", ""), "label", "row 2.*column 'label': the value is missing"),
        (CLEAN.replace("no", "NA"), "label", "row 2.*column 'label': the value is missing"),
        (CLEAN.replace("yes", "maybe", 1), "label", "holds 3: 'maybe', 'no', 'yes'"),
        (CLEAN.replace(",no", ""), "label", "line 3 has 2 cells, but line 1 has 3"),
        (CLEAN + "Total,298.125,\n", "label", "row 4.*'Total'"),
        (CLEAN, None, "--drop 3 or --target 3"),
        (CLEAN, "class", "its columns are 'a', 'b', 'label'"),
        (CLEAN, "0", "not a column"),
        (CLEAN.replace("a,b", "a,label"), "label", "names columns 2 and 3"),
        (EUROPEAN.replace("3e2", "1.300"), "label", "'1.300' is not a finite number; the decimal mark here is ','"),
        ("a;b\n1,200;3\n15;2,400\n", None, "'1,200' may have decimals or thousands"),
        ("a\tb\n1.200\t3\n15\t2.400\n", None, "'1.200' may have decimals or thousands"),
        ("x\n1,5\n2,25\n", None, "line 2 has 2 cells, but line 1 has 1"),
        ("0,1,2\n0.5,0.25,3\n", None, "--header or --no-header"),
        (",a,b\n0,0.5,0.25\n1,2,3\n", None, "column 1 has no name; pass --drop 1"),
        ("Year,2024\n" + CLEAN, "label", "pass --skip 1"),
        ("NA,NA\n1,2\n", None, r"row 1 \(line 1\), column 1: the value is missing"),
        ("oops,yes\n1,no\n2,yes\n", "2", "row 1.*'oops'"),
        ("1,2,y\n3,4,n\n5,6,y\n", "y", "'y' is not a column: it has no header"),
        ("400,410,420\n0.5,0.25,3\n", None, "--header or --no-header"),
        ("#DIV/0!,#VALUE!\n1,2\n", None, "row 1.*missing"),
        ("1,5\n2,05\n", None, "one column with decimal commas"),
        ('x,y\n1,no\n2,"yes\n3,no\n', "y", "line 3 .*stray quote"),
        ("x,y\n" + "1,no\n" * 60 + '2,"yes\n3,"no\n4,no\n', "y", "line 62 .*stray quote"),
        ('x,"y\n1,no\n2,"yes"\n3,no\n4,yes\n', "2", "line 1 .*stray quote"),
        ("a,b\n", None, "no rows"),
        ("\n \n", None, "no rows"),
        ("", None, "empty"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08", None, "not text"),
    ],
)
def test_doubts_and_mistakes_are_named(load, content, target, message):
    with pytest.raises(rl.InputError, match=rf"data\.csv: .*{message}"):
        load(content, target, labels=True)


def test_a_row_of_empty_cells_is_not_left_out_in_silence(load):
    with pytest.warns(UserWarning, match="left out: 1, starting with row 2"):
        assert load("a,b\n1,2\n,\n3,4\n").X.tolist() == [[1, 2], [3, 4]]


def test_a_quoted_cell_may_span_lines(load):
    assert load('x,note\n1,"so,\n2,""so"""\n3,\n', drop=["note"]).X.tolist() == [[1], [3]]


def test_options_settle_the_doubts(load):
    assert load("1,5\n2,05\n", layout=Layout(delimiter=",")).X.tolist() == [[1, 5], [2, 5]]
    assert load("a;b\n1,200;3\n", layout=Layout(decimal=",")).X.tolist() == [[1.2, 3]]
    assert load("0,1\n4,5\n", layout=Layout(header=True)).X.tolist() == [[4, 5]]
    assert load("0,1\n4,5\n", layout=Layout(header=False)).X.tolist() == [[0, 1], [4, 5]]
    assert load("1,5\n2,25\n", layout=Layout(delimiter=";")).X.tolist() == [[1.5], [2.25]]
    assert load("Year,2024\n4,5\n", layout=Layout(skip=1)).X.tolist() == [[4, 5]]
    assert load(",a,day\n0,7,Monday\n", drop=["1", "day"]).X.tolist() == [[7]]
    assert load("2023,2024,y\n4,5,6\n", "y").X.tolist() == [[4, 5]]


@pytest.mark.parametrize(
    ("labels", "positive", "signs"),
    [
        ("-1 +1 1", None, [-1, 1, 1]),
        ("1 0 1.0", None, [1, -1, 1]),
        ("0 0 0", None, [-1, -1, -1]),
        ("10 2 2", None, [1, -1, -1]),
        ("True False True", None, [1, -1, 1]),
        ("spam ham ham", "Ham", [-1, 1, 1]),
        ("+ - -", None, [1, -1, -1]),
        ("none some none", "None", [1, -1, 1]),
        ("1 2 3", "2", [-1, 1, -1]),
    ],
)
def test_labels(load, labels, positive, signs):
    content = "x,y\n" + "".join(f"7,{label}\n" for label in labels.split())
    assert load(content, "-1", labels=True, positive=positive).y.tolist() == signs


def test_targets_that_are_not_labels_stay_as_they_are(load):
    assert load("x,y\n7,0\n8,1\n", "y").y.tolist() == load("x,y\n7,0\n8,1\n", "y", labels=None).y.tolist() == [0, 1]
    assert load(CLEAN, "label", labels=None).y.tolist() == Y


def test_compressed_files(load):
    assert load(gzip.compress(CLEAN.encode()), "label", "data.csv.gz", labels=True).X.tolist() == X
    assert load(bz2.compress(CLEAN.encode()), "label", "data.bz2", labels=True).X.tolist() == X
    with pytest.raises(rl.InputError, match="truncated or damaged"):
        load(gzip.compress(CLEAN.encode())[:-12], "label", "data.csv.gz")


def test_parquet(tmp_path):
    frame, file = pd.DataFrame(X, pd.to_datetime(["2020", "2021", "2023"]), ["a", "b"]), tmp_path / "data.parquet"
    for label in (pd.Categorical(["yes", "no", "yes"]), [True, False, True]):
        frame.assign(label=label).to_parquet(file)
        data = read(file, "label", labels=True)
        assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    for column, message in [([1, None, 2], "row 2, column 'c'.*missing"), (frame.index, "2020"), ([[1]] * 3, "list")]:
        frame.assign(c=column).to_parquet(file)
        with pytest.raises(rl.InputError, match=message):
            read(file)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(rl.InputError, match="Parquet"):
        read(file)


def test_npy(tmp_path):
    np.save(file := tmp_path / "data.npy", np.c_[X, Y].astype(">f4"))
    data = read(file, "-1")
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    for array, message in [([[1, np.nan]], "row 1, column 2"), (np.ones((2, 2, 2)), "shape"), ([None], "allow_pickle")]:
        np.save(file, array)
        with pytest.raises(rl.InputError, match=message):
            read(file)


def test_a_damaged_or_joined_npy_file_is_refused(load, tmp_path):
    np.save(tmp_path / "one.npy", np.eye(2))
    content = (tmp_path / "one.npy").read_bytes()
    for changed, message in [(content * 2, "more data follows"), (content.replace(b"2)", b"2 "), "cannot be read")]:
        with pytest.raises(rl.InputError, match=message):
            load(changed, name="data.npy")


def test_libsvm(load):
    text = "+1 1:1.5 2:-2\r\n\n-1 1:0.25 2:300 # a note\n+1 1:-1 2:0.125\n"
    data = load(text.encode("utf-8-sig"), name="train", labels=True)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    wide = load(text + "-1 5000000:2\n", name="train.txt").X
    assert sp.issparse(wide) and wide.shape == (4, 5_000_000) and wide[3, -1] == 2
    for line, message in [("1 2:1 1:1", "line 5 is not"), ("1 1:0,5", "line 5 is not"), ("1 2:nan", "row 4, column 2")]:
        with pytest.raises(rl.InputError, match=message):
            load(f"{text}{line}\n1 1:1\n", name="train")


def test_rows_change_only_when_asked():
    data = Data(np.array([[0.0], [2], [4], [6]]), np.arange(4.0))
    assert data.prepared(None, None, False).X.tolist() == data.X.tolist()
    assert data.prepared(2, None, True).X.tolist() == [[-1], [1]]
    shuffled = data.prepared(None, 0, False)
    assert shuffled.y.tolist() != [0, 1, 2, 3] == sorted(shuffled.y)
    assert shuffled.X.ravel().tolist() == (2 * shuffled.y).tolist()
