import pytest

from saliq.audits.inputs import cases
from saliq_schemas.errors import SaliqError

CLEAN = "file,x,y,width,height\ncafé.png,1.5,2,30,40\nsub/b.png,0,0,5,6\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("café.png", "sub/b.png", "sub/c.png", "sub/c.jpg"):
        (tmp_path / name).touch()

    def read(data):
        (tmp_path / "boxes.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return [
            case.boxes for case in cases(tmp_path, tmp_path / "out", tmp_path / "boxes.csv", None)
        ]

    return read


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        "Boxes, March\n\n" + CLEAN.replace("1.5", "1.5E+00"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n" + CLEAN.replace(",", ", ").replace("\n", ",,\n") + ",,,,\n\n",
        CLEAN.replace("é", "e\u0301")
        .replace("sub/b", "SUB\\B")
        .replace("file,x", '"File Name","X"'),
        "filename,width,height,class,xmin,ymin,xmax,ymax\ncafé,99,99,c,1.5,2,31.5,42\nb.png,9,9,c,0,0,5,6",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, data):
    assert read(data) == [[(1.5, 2, 30, 40)], [(0, 0, 5, 6)], [], []]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("nobody.png,1,2,3,4", "'nobody.png' names no image"),
        ("c,1,2,3,4", "names several images"),
        ('b.png,"1,200",2,3,4', "row 4: the comma"),
        ("b.png,1,5,2,3,4", "more cells"),
        ("b.png,0.1,0.2,0.5,0.5", "in pixels"),
        ("b.png,1,2,,4", "not a number"),
        ("b.png,1,2,-3,4", "empty"),
    ],
)
def test_a_doubtful_row_is_named(read, row, words):
    with pytest.raises(SaliqError, match=words):
        read(CLEAN + row)


@pytest.mark.parametrize("data", [b"", b"PK\x03\x04\xff\x00\x81", CLEAN.partition("\n")[2]])
def test_what_is_no_such_table_is_told_what_is_needed(read, data):
    with pytest.raises(SaliqError, match="one column each"):
        read(data)


def test_thousands_are_read_only_where_they_are_plain(read):
    header = "file;x;y;width;height\nb.png;"
    assert read(header + "1.250,5;1 200;1,000.5;0.125")[1] == [(1250.5, 1200, 1000.5, 0.125)]
    with pytest.raises(SaliqError, match="row 2: the point"):
        read(header + "1.250;1;2;3")
