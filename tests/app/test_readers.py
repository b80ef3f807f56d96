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
    "spaces and decimal commas": EUROPEAN.replace(";", " ").replace("-2", "-2,0"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "title": "Results of 2024\n\n" + CLEAN,
    "padded title": "Results;;\n;;\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": "a,b,label\n" + BODY.replace("\n", ",\n"),
    "name on two lines": CLEAN.replace("a,b", '"a\nin kg",b'),
    "no header": BODY,
    "typeset signs": CLEAN.replace("-", "−").replace("1.5", "+1.5"),
    "comments": '# Run 7, of 2024-01-02: "new\n' + CLEAN.replace("\n0.25", "\n  # 1,2,no\n#7,8,no\n0.25") + "#end",
    "names in a comment": "# made by hand\n# " + CLEAN,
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
        (CLEAN.replace("0.25", ""), "label", r"row 2 \(line 3\), column 'a'.*missing"),
        (CLEAN.replace("\n", "\n\n").replace("3e2", "n/a"), "label", r"row 2 \(line 5\), column 'b'.*missing"),
        (CLEAN.replace("3e2", "1e999"), "label", "column 'b': '1e999'.*finite"),
        (CLEAN.replace("no", ""), "label", "row 2.*column 'label'.*missing"),
        (CLEAN.replace("no", "NA"), "label", "row 2.*column 'label'.*missing"),
        (CLEAN.replace("yes", "maybe", 1), "label", "holds 3: 'maybe', 'no', 'yes'"),
        (CLEAN.replace(",no", ""), "label", "line 3 has 2 cells.*line 1 has 3"),
        (CLEAN + "Total,298.125,\n", "label", "row 4.*'Total'"),
        (CLEAN, None, "--drop 3 or --target 3"),
        (CLEAN, "class", "'class'.*'a', 'b', 'label'"),
        (CLEAN, "0", "not a column"),
        (CLEAN.replace("a,b", "a,label"), "label", "names columns 2 and 3"),
        (EUROPEAN.replace("3e2", "1.300"), "label", "'1.300'.*--decimal"),
        ("a;b\n1,200;3\n15;2,400\n", None, "'1,200'.*--decimal ','"),
        ("a\tb\n1.200\t3\n15\t2.400\n", None, "'1.200'.*--decimal '[.]'"),
        ("x\n1,5\n2,25\n", None, "line 2 has 2 cells.*line 1 has 1"),
        ("0,1,2\n0.5,0.25,3\n", None, "--header or --no-header"),
        (",a,b\n0,0.5,0.25\n1,2,3\n", None, "no name.*--drop 1"),
        ("day,1,y\nMonday,5,6\n", "y", "pass --drop day or --target day"),
        ("Year,2024\n" + CLEAN, "label", "pass --skip 1"),
        ("NA,NA\n1,2\n", None, r"row 1 \(line 1\), column 1.*missing"),
        ("oops,yes\n1,no\n2,yes\n", "2", "row 1.*'oops'"),
        ("1,2,y\n3,4,n\n5,6,y\n", "y", "'y'.*no header"),
        ("400,410,420\n0.5,0.25,3\n", None, "--header or --no-header"),
        ("#DIV/0!,#VALUE!\n1,2\n", None, "row 1.*missing"),
        ("1,5\n2,05\n", None, "--delimiter ';'"),
        ("# made by us, in May\n1,5\n2,05\n", None, "--delimiter ';'"),
        ("red 6,82\nblue 5,01\n", "2", "--delimiter ' '"),
        ("red -6,82\nblue -5,51\n", "2", "--delimiter ' '"),
        ("Week 1,5\nWeek 2\nWeek 3,7\n", "2", "line 2 has 1 cell"),
        ('a;\n";\n', None, "no rows"),
        ('x,y\n1,no\n2,"yes\n3,no\n', "y", "line 3 .*stray quote"),
        ("x,y\n" + "1,no\n" * 60 + '2,"yes\n3,"no\n4,no\n', "y", "line 62 .*stray quote"),
        ('x,"y\n1,no\n2,"yes"\n3,no\n4,yes\n', "2", "line 1 .*stray quote"),
        ("a,b\n", None, "no rows"),
        ("\n \n", None, "no rows"),
        ("", None, "empty"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08", None, "a zip archive under another name"),
    ],
)
def test_doubts_and_mistakes_are_named(load, content, target, message):
    with pytest.raises(rl.InputError, match=rf"data\.csv: .*{message}"):
        load(content, target, labels=True)


def test_a_row_of_empty_cells_is_not_left_out_in_silence(load):
    with pytest.warns(UserWarning, match=r"empty.* 1,.*row 2"):
        assert load("a,b\n1,2\n,\n3,4\n").X.tolist() == [[1, 2], [3, 4]]


DECIMALS = np.random.default_rng(0).normal(size=(6, 5)).round(3)
COUNTS = np.random.default_rng(0).integers(1000, 9999, size=(6, 5))
DAYS = pd.date_range("2024-01-02", periods=6)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (DECIMALS, [0]),
        (COUNTS, [0, 1]),
        (COUNTS, [1, 2, 3]),
        (DECIMALS, [9984, 6758]),
        (DECIMALS, [-1, 0, 1]),
        (COUNTS // 100, [2024, 2019]),
        (COUNTS, [2019, 2020, 2021]),
        (DECIMALS, [0.05, 0.5, 0.95]),
        (DECIMALS, [400.2, 410.7, 433.1, 450.0, 451.9]),
    ],
)
@pytest.mark.parametrize("index", [None, range(6), DAYS, DAYS.rename("Date")], ids=["none", "default", "days", "Date"])
def test_a_header_of_numbers_is_not_a_round(load, values, names, index):
    values = values[:, : len(names)]
    text = pd.DataFrame(values, index, names).to_csv(index=index is not None)
    with pytest.raises(rl.InputError, match=r"line 1 .*--header or --no-header"):
        load(text, drop=[] if index is None else ["1"])
    drop = [] if index is None else ["Date" if text.startswith("Date") else "1"]
    assert load(text, drop=drop, layout=Layout(header=True)).X.tolist() == values.tolist()


@pytest.mark.parametrize("values", [DECIMALS, COUNTS, np.sort(DECIMALS), np.eye(6, 5, dtype=int)])
@pytest.mark.parametrize("index", [DAYS, [f"id{k}" for k in range(7, 13)], list("ababab")])
def test_a_first_row_like_the_others_is_a_round(load, values, index):
    frame = pd.DataFrame(values, index)
    assert load(frame.to_csv(header=False), drop=["1"]).X.tolist() == values.tolist()
    assert load(frame.to_csv(header=False, index=False)).X.tolist() == values.tolist()


def test_the_default_index_is_not_a_feature(load):
    frame = pd.DataFrame(DECIMALS).add_prefix("x")
    for text in (frame.to_csv(), frame.to_csv(header=False), frame.reset_index().to_csv(index=False)):
        with pytest.raises(rl.InputError, match=r"column 1 .*pass --drop 1"):
            load(text)
        assert load(text, drop=["1"]).X.tolist() == DECIMALS.tolist()
    assert load(frame.to_csv(header=False), layout=Layout(header=False)).X[:, 0].tolist() == [0, 1, 2, 3, 4, 5]
    assert load(frame.to_csv(index_label="t")).X[:, 0].tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("name", "function"),
    [("Total", "sum"), ("Grand total:", "mean"), ("Average", "mean"), ("Gesamt", "sum"), ("", "sum")],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_last_row_of_totals_is_not_a_round(load, name, function, suffix):
    frame = pd.DataFrame(DECIMALS, list("uvwxyz"), list("abcde"))
    frame.loc[name] = frame.agg(function).round(2)
    content, drop = (frame.to_csv(), ["1"]) if suffix == "csv" else (frame.to_parquet(), [])

    def rows(skipped):
        return load(content, name=f"data.{suffix}", drop=drop, layout=Layout(skip_footer=skipped)).X.tolist()

    with pytest.raises(rl.InputError, match=r"row 7 .*--skip-footer"):
        rows(None)
    assert (rows(1), rows(0)) == (DECIMALS.tolist(), frame.to_numpy().tolist())


def test_subtotals_and_totals_without_a_name(load):
    text = "region,x\nEast,1\nEast,2\nEast Total,3\nWest,5\nWest,9\nGrand Total,17\n"
    with pytest.raises(rl.InputError, match=r"row 3 \(line 4\) is called 'East Total'"):
        load(text, drop=["region"], layout=Layout(skip_footer=1))
    with pytest.raises(rl.InputError, match=r"row 4 .* is the sum"):
        load("a,b\n1,7\n2,5\n8,1\n11,13\n")


def test_rows_that_only_resemble_totals_are_played(load):
    assert len(load("x,y\n1,2\n2,4\n3,6\n").X) == 3
    assert len(load("x\n1\n-1\n1\n1\n").X) == 4
    assert len(load("grade,x\naverage,1\ngood,5\naverage,2\n", drop=["grade"]).X) == 3


def test_a_footer_may_have_any_shape(load):
    assert load("a;b\n1;7\n\nSource: ours\n;\nPage 1\n\n", layout=Layout(skip_footer=2)).X.tolist() == [[1, 7]]
    with pytest.raises(rl.InputError, match="no rows"):
        load("a;b\n1;7\n", layout=Layout(skip_footer=10**9))


@pytest.mark.parametrize("spell", [str, str.upper, str.lower])
@pytest.mark.parametrize("header", [True, False])
def test_true_and_false_are_one_and_zero(load, spell, header):
    text = spell(pd.get_dummies(pd.Series(list("abca"))).to_csv(index=False, header=header))
    assert load(text).X.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert load(text, "1").y.tolist() == [1, 0, 0, 1]
    assert load(text, "1", labels=None).y.tolist() == [1, -1, -1, 1]


def test_true_is_not_a_number_among_numbers_and_may_be_a_name(load):
    for cell, message in [("", "missing"), ("2", "'True'.*finite")]:
        with pytest.raises(rl.InputError, match=message):
            load(f"a,b\nTrue,1\n{cell},5\n")
    assert load("true,guess\n1,5\n0,7\n", "1").X.tolist() == [[5], [7]]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("values", [DECIMALS[:, :3], [[1, 2, 3], [4, 5, 6]]])
def test_what_numpy_writes(tmp_path, delimiter, values):
    header = "Run 3 of 4\n" + delimiter.join("abc")
    np.savetxt(file := tmp_path / "data.txt", values, "%g", delimiter, header=header, footer="The end")
    data = read(file, "a")
    assert np.c_[data.y, data.X].tolist() == np.array(values).tolist()
    assert (data.source.header, data.source.header_line) == (["a", "b", "c"], 2)
    assert data.source.left_out == {"comment_lines": 2}


def test_a_row_that_starts_with_a_hash_is_not_lost(load):
    text = "tag,x\nnews,1\n#sport,5\n"
    with pytest.raises(rl.InputError, match=r"line 3 .*--comments or --no-comments"):
        load(text, drop=["tag"])
    assert load(text, drop=["tag"], layout=Layout(comments=False)).X.tolist() == [[1], [5]]
    assert load(text, drop=["tag"], layout=Layout(comments=True)).X.tolist() == [[1]]
    assert load('note,x\n"see\n# 4",1\n"#2",5\n', drop=["note"]).X.tolist() == [[1], [5]]
    assert load("#,x\n1,7\n2,5\n", drop=["#"]).X.tolist() == [[7], [5]]
    with pytest.raises(rl.InputError, match=r"row 2 \(line 4\), column 'a'.*missing"):
        load("a,b\n1,7\n# fine so far\n#N/A,5\n")


def test_a_quoted_cell_may_span_lines(load):
    assert load('x,note\n1,"so,\n2,""so"""\n3,\n', drop=["note"]).X.tolist() == [[1], [3]]


def test_a_name_may_end_in_a_number(load):
    assert load("Week 1,5\nWeek 2,7\n", drop=["1"]).X.tolist() == [[5], [7]]


def test_options_settle_the_doubts(load):
    assert load("red 6,82\nred 5,01\n", drop=["1"], layout=Layout(delimiter=" ")).X.tolist() == [[6.82], [5.01]]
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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("005930,000660\n" + "171200,131500\n172300,130900\n" * 3, "--header or --no-header"),
        ("p,p\n2019,2020\n" + "1.5,2.5\n0.5,3.5\n" * 2, "second row of names"),
        ("a,b\n9.5,12.5\n1.5,2\n3,4.5\n5,6\n", "sum of the rows below"),
        ("a,__index_level_0__\n1.5,7\n2.5,3\n", "--drop 2"),
    ],
)
def test_more_that_stands_around_a_table_is_not_played(tmp_path, text, cause):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(rl.InputError, match=cause):
        read(tmp_path / "rows.csv")
