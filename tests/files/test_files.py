"""The same table, saved in many ways, is the same table."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sweep.columns.options import ReadOptions
from sweep.files import delimited, limits, reader
from sweep.files.reader import read_raw
from sweep.messages import InputError
from tests.reading import read_table

HEADER = "size,town,sold,price\n"
ROWS = [
    "50.5,Zürich,2024-01-31,200\n",
    "61,Oslo,2024-02-01,310\n",
    ",Zürich,2024-03-15,150\n",
    "80.25,Oslo,2024-04-02,420\n",
    "45,Bern,2024-05-20,180\n",
]
BODY = "".join(ROWS)
CLEAN = HEADER + BODY
PRICE = ReadOptions(target="price")


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def frame():
    return pd.read_csv(io.StringIO(CLEAN), parse_dates=["sold"])


def grid():
    rows = frame().astype(object).where(frame().notna(), None).to_numpy().tolist()
    return [list(frame().columns), *rows]


FORMS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "  "),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bzip2 at level 1": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(data_csv=CLEAN, readme_txt="About the data"),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",Oslo", ', "Oslo"'),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator in rows only": HEADER + BODY.replace("\n", ",\n"),
    "empty lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dialect_changes_nothing(read, form):
    table = read(FORMS[form], target="price")
    assert table.fingerprint == read(CLEAN, target="price").fingerprint
    assert table.notes == []


def test_the_clean_table(read):
    described = read(CLEAN, target=" PRICE").describe()
    size, town, sold, _ = described["columns"]
    assert (described["rows"], described["task"]) == (5, "regression")
    assert (size["kind"], size["missing"], size["mean"]) == ("number", 1, 59.1875)
    assert (town["kind"], town["distinct"]) == ("category", 3)
    assert (sold["kind"], sold["min"], sold["max"]) == ("date", "2024-01-31", "2024-05-20")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("House sales, 2024\n\n" + CLEAN, "Skipped 1 line above"),
        ("Sales,,,\nAuthor,Ann,,\nYear,2024,,\n,,,\n" + CLEAN, "Skipped 3 lines above"),
        ("# made by a tool, with commas, and more, and more\n" + CLEAN, "Skipped 1 line above"),
        ("Sales,by town,in EUR,final\n" + CLEAN, "Skipped 1 line above"),
        ("House,,Sale,\n" + CLEAN, "Skipped 1 line above"),
        (HEADER + "m2,,,EUR\n" + BODY, "Skipped line 2, which holds units"),
        (HEADER + "-,,-,$\n" + BODY, "Skipped line 2, which holds units"),
        (CLEAN + ",,,\n , , ,\n   \n", "Left out 3 blank rows"),
        (HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]), "1 repeated header"),
        (HEADER + ROWS[0] + "Second part,,,\n\ufeff" + HEADER + "".join(ROWS[1:]), "1 remark"),
        (CLEAN + "\nSource: the land registry\n", "1 remark"),
        (CLEAN + "Total,,,1260\n", "1 closing total"),
        (CLEAN + "Total,,,1260", "1 closing total"),
        (CLEAN + "70,Oslo,2024-06-01,\n", 'Left out 1 row with no "price"'),
        (CLEAN + "70,Oslo\n", "1 row had too few cells, the first on line 7"),
    ],
)
def test_what_is_not_data_is_left_out_and_counted(read, text, note):
    table = read(text, target="price")
    assert table.fingerprint == read(CLEAN, target="price").fingerprint
    assert note in " ".join(table.notes)


@pytest.mark.parametrize("heading", ['"",', ",", ""])
def test_row_numbers_of_r_and_pandas_are_ignored(read, heading):
    table = read(
        heading + HEADER + "".join(f'"{i}",{row}' for i, row in enumerate(ROWS, 1)), target="price"
    )
    assert table.fingerprint == read(CLEAN, target="price").fingerprint
    assert table.describe()["columns"][0]["reason"] == "a row number"


def test_typed_formats_give_the_same_table(save, read):
    sources = [
        frame(),
        frame().convert_dtypes(),
        frame().convert_dtypes(dtype_backend="pyarrow"),
        frame().astype(object),
        frame().astype({"town": "category"}).set_axis([9, 3, 3, 1, 0]),
        save(frame().to_parquet(), "a.PARQUET"),
        save(frame().to_json(orient="records", lines=True, date_format="iso"), "a.jsonl"),
        save(frame().to_json(orient="records", date_format="iso", indent=2), "a.json"),
        save(workbook(data=grid()), "a.xlsx"),
        save(workbook(data=[[], [None, "Sales"], *([None, *r] for r in grid())]), "b.XLSX"),
    ]
    fingerprints = [read_table(source, PRICE).fingerprint for source in sources]
    assert fingerprints == [read(CLEAN, target="price").fingerprint] * len(sources)


def test_sheets(save):
    other = [["day", "price"], [date(2024, 1, 1), 1.5], [date(2024, 1, 2), 2.5]]
    path = save(workbook(Cover=[["Read me"]], Sales=grid(), Other=other), "a.xlsx")
    assert 'largest sheet, "Sales"' in read_table(path, PRICE).notes[0]
    for sheet in ("other", 3):
        assert read_table(path, ReadOptions(target="price", sheet=sheet)).rows == 2
    with pytest.raises(InputError, match=r'no sheet "Sale"\. Did you mean "Sales"'):
        read_table(path, ReadOptions(sheet="Sale"))


def test_the_name_drops_the_extensions(save):
    assert read_table(save(FORMS["gzip"], "sales.v2.CSV.gz"), PRICE).name == "sales.v2"
    assert read_table(frame(), PRICE).name == "table"


def test_a_file_with_no_header_keeps_its_first_row(read):
    table = read(BODY, target="column_4")
    assert table.y.tolist() == [200, 310, 150, 420, 180]
    assert "Line 1 is read as data" in table.notes[0]
    assert read("a,x\nb,y\na,y\n", header=0).rows == 3


@pytest.mark.parametrize("header", ["0,1,2,3", "name,2021,2022,2023", "400,402,404,406"])
def test_names_may_be_numbers(read, header):
    assert list(read(f"{header}\n5,3,9,1\n7,2,8,4\n").columns) == header.split(",")


def test_a_blank_line_under_the_header_hides_nothing(read):
    assert list(read("a,b\n\nu,r\nw,q\nw,p\nw,q\n").columns) == ["a", "b"]


def test_header_option_names_the_line(read):
    assert list(read("a,b\nx,y\n1,2\n3,5\n", header=2).columns) == ["x", "y"]


def test_repeated_names_are_told_apart(read):
    table = read("a,a,y\n1,5,2.5\n2,3,1.5\n7,1,4\n", target="y")
    assert list(table.columns) == ["a", "a.1", "y"]
    assert '"a.1"' in table.notes[0]


def test_an_accent_far_down_decides_the_encoding(read):
    text = "town,y\n" + "Oslo,1\nBern,2\n" * 10_000 + "Zürich,1\n"
    assert "zürich" in read(text.encode("cp1252")).columns["town"].keys


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN + "70,Oslo, Norway,2024-06-01,100\n", "Line 7 has 5 cells"),
        (HEADER + "".join(f"{n},{row}" for n, row in zip("94718", ROWS, strict=True)), "4 names"),
        (CLEAN.replace("310", '"310'), "Line 3 opens a quote"),
        (CLEAN.replace("Oslo", '"Oslo'), "Line 3 opens a quote"),
        (CLEAN.replace("town", "price"), 'Two columns in the header are named "price"'),
        (CLEAN.replace("price", "prices"), 'no column "price". Did you mean "prices"'),
        (FORMS["gzip"][:-20], "cannot be read"),
        (zipped(a_csv=CLEAN, b_csv=CLEAN), "Unpack it"),
        (b"PAR1 and no more", "cannot be read"),
        (CLEAN.encode().replace(b"Bern", b"Be\xc3rn"), "Line 6 of .* has a damaged character"),
        (b"a,price\nx,1\n\x81,2\n", "Line 3 of .* has a damaged character"),
        ((CLEAN + BODY * 3000).encode() + b"1,\xfc,,2\n", "Line 15,007 of"),
        ("% iris\n@RELATION r\n@attribute kind {p,e}\n@data\np\n", "ARFF file, which is not"),
        (bytes(range(256)) * 9, "not a table"),
        ('{"price": 1}\n{"price": \n', "Line 2 of"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, target="price")


def test_a_bad_path_is_refused_with_the_cause(save):
    path = save(CLEAN, "houses.csv")
    with pytest.raises(InputError, match=r"No such file.*Did you mean.*houses\.csv"):
        read_table(path.with_name("house.csv"), PRICE)
    with pytest.raises(InputError, match="is a folder"):
        read_table(path.parent, PRICE)
    with pytest.raises(InputError, match="a pandas DataFrame"):
        read_table(np.zeros((3, 3)), PRICE)


@pytest.mark.parametrize(("limit", "message"), [("MOST_ROWS", "rows"), ("MOST_COLUMNS", "columns")])
def test_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=f"{message}; the limit is 3"):
        read(CLEAN)


def test_a_table_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="GB of memory"):
        limits.check_size(1000, 10**14)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("odd_cell", ["plain", '"a, ""b"""', '"two\nlines"', "5'10\""])
@pytest.mark.main_job
def test_a_stream_gives_every_cell_once_as_written(save, monkeypatch, encoding, odd_cell):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(delimited, "_LINES_PER_BLOCK", 1)
    monkeypatch.setattr(reader, "_CHUNK_ROWS", 7)
    rows = (f"{i:04}, 1.50,{odd_cell if i > 250 and i % 3 else 'NA'}\n" for i in range(400))
    text = "n,x,note\n" + "".join(rows)
    path = save(f"Tïtle\n{text}".encode(encoding))
    source = reader.Reader(path, ReadOptions())
    frames, fractions = zip(*((chunk, source.fraction) for chunk in source.chunks()), strict=True)
    expected = pd.read_csv(io.StringIO(text), dtype="str", keep_default_na=False)
    pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), expected)
    pd.testing.assert_frame_equal(read_raw(path, ReadOptions()).frame, expected)
    assert max(map(len, frames)) <= 7
    assert list(fractions) == sorted(fractions)
    assert source.fraction == 1


def test_columns_padded_with_spaces_and_one_tab(read):
    table = read(
        '18.0   8   307.0      130.0      3504.\t"chevrolet chevelle malibu"\n'
        '25.0   4   98.00      ?          2046.\t"ford pinto"\n'
        '15.0   8   350.0      165.0      3693.\t"buick skylark 320"\n',
        target="column_1",
    )
    assert len(table.columns) == 6 and table.y.tolist() == [18, 25, 15]
    np.testing.assert_array_equal(table.columns["column_4"].values, [130, np.nan, 165])


@pytest.mark.parametrize(
    ("content", "first_row"),
    [
        ('y   c   b\tname\n5.29   blue   1\t"blue car"\n', ["5.29", "blue", "1", "blue car"]),
        ("y\tphone\n37\t+1 555 0101\n38\t+1 555 0102\n39\t+1 555 0103\n", ["37", "+1 555 0101"]),
        ("y,a\n1,2,\t\n3,4\n5,6\n", ["1", "2"]),
        ("y,a\n1,NESCAFÉ®\n2,Crème\n".encode("cp1252"), ["1", "NESCAFÉ®"]),
    ],
)
def test_tabs_spaces_and_accents_that_could_mislead(save, content, first_row):
    assert read_raw(save(content), ReadOptions()).frame.iloc[0].tolist() == first_row


def test_one_column_with_decimal_commas(save):
    assert read_raw(save("x\n1,5\n2,25\n"), ReadOptions()).frame["x"].tolist() == ["1,5", "2,25"]


@pytest.mark.parametrize("block", [60, 10**6])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1,b", ["1", "b", ""]),
        ('1,"b\nc"', ["1", "b\nc", ""]),
        ('1,b,2, ,""', ["1", "b", "2"]),
        ('1,"' + "long\r\n" * 50 + '",2', ["1", "long\r\n" * 50, "2"]),
        ("1,b,2,9", "Line 304 has 4 cells"),
        ('1,"b,2', "Line 304 opens a quote"),
        ('1,"b,2\n1,"b,2', "Line 304 opens a quote"),
    ],
)
def test_an_odd_row_keeps_its_place_or_is_named(save, monkeypatch, block, line, expected):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block)
    monkeypatch.setattr(delimited, "_LINES_PER_BLOCK", 1)
    rows = "".join(f"{i},{'ab'[i % 2]},{i % 7}.25\r\n" for i in range(300))
    path = save(f"Title\n\nx,town,y\n{rows}{line}\n\n{rows}")
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_raw(path, ReadOptions())
    else:
        cells = read_raw(path, ReadOptions()).frame.to_numpy().tolist()
        assert cells[300] == expected and cells[:300] == cells[301:]


@pytest.mark.parametrize("mark", ";|\t")
@pytest.mark.parametrize("marked", [{3}, {0, 4, 8}])
def test_one_column_of_text_may_hold_other_separators(save, mark, marked):
    texts = [f"fine{mark if row in marked else ''} as they go {row}" for row in range(10)]
    frame = read_raw(save("\n".join(["review", *texts])), ReadOptions()).frame
    assert frame["review"].tolist() == texts
