import pytest
from pydantic import ValidationError

from saliq_schemas.errors import SaliqError
from saliq_schemas.labels import from_file
from saliq_schemas.models import ModelSpec

LABELS = ["cat", "café, bar", "20 km/h"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        '["cat", "café, bar", "20 km/h"]',
        '{"2": "20 km/h", "0": "cat", "1": "café, bar"}',
        '{"café, bar": 1, "cat": 0, "20 km/h": 2}',
        '{"0": ["n01", "cat"], "1": ["n02", "café, bar"], "2": ["n03", "20 km/h"]}',
        "cat\ncafé, bar\n20 km/h",
        "cat \r\ncafé, bar\r\n20 km/h\r\n\r\n",
        "0 cat\n2 20 km/h\n1 café, bar\n",
        "0: cat\n1: café, bar\n2: 20 km/h\n",
        "{2: '20 km/h',\n 0: 'cat',\n 1: 'café, bar'}",
        "['cat', 'café, bar', '20 km/h']",
        '20 km/h,2\ncat,0\n"café, bar",1\n',
        "20 km/h;2\r\ncat;0\r\ncafé, bar;1\r\n",
        "20 km/h\t2\ncat\t0\ncafé, bar\t1",
        "20 km/h: 2\ncat: 0\ncafé, bar: 1",
        ",20 km/h,2.0\n,cat,0.0\n,café, bar,1.0",
        "20 km/h 2\ncat 0\ncafé, bar 1",
        'index,label\n2,20 km/h\n0,cat\n1,"café, bar"',
        '"Name";"Nr";\n"20 km/h";"2";\n;;\n"cat";"0";\n"café, bar";"1";\n',
        "id name\n2 20 km/h\n\n0 cat\n1 café, bar",
        "names:\n  2: 20 km/h\n  0: cat\n  1: 'café, bar'",
        'label\ncat\n\n"café, bar"\n20 km/h',
    ],
)
def test_every_form_gives_the_same_list(text, encoding):
    assert ModelSpec(labels=from_file(text.encode(encoding))).labels == LABELS


def test_ids_are_ordered_as_numbers():
    names = {str(n): f"class {n}" for n in sorted(range(12), key=str)}
    assert ModelSpec(labels=names).labels == [f"class {n}" for n in range(12)]


def test_what_cannot_be_put_in_order_is_refused():
    with pytest.raises(ValidationError, match="from 0, and 0 is missing"):
        ModelSpec(labels={"1": "cat", "2": "dog"})
    with pytest.raises(ValidationError, match="from 0, and 1 is missing"):
        ModelSpec(labels={"cat": 0, "dog": 0})


@pytest.mark.parametrize(
    "labels",
    [
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["n01440764 tench", "n01443537 goldfish"],
        ["7 up", "cola", "Boeing 747"],
        ["Boeing 747", "Boeing 737", "Airbus 320"],
        ["20 km/h", "30 km/h", "50 km/h", "stop"],
        ["grade 1", "grade 0", "grade 2"],
        ["normal", "stage 1", "stage 2"],
        ["1 star", "2 stars", "3 stars"],
        list("3120456789"),
        ["0-2", "3-9", "10-19"],
        ["label", "no label"],
        ["猫", "犬"],
        ["dog"],
    ],
)
def test_numbers_and_commas_in_labels_stay_there(labels):
    assert from_file("\n".join(labels).encode()) == labels
    for form in ("{n} {label}", "{n},{label}", "{label}\t{n}"):
        rows = [form.format(n=n, label=label) for n, label in enumerate(labels)]
        if labels[0] != "3" or form == "{n} {label}":  # Two columns of indices are ambiguous.
            assert ModelSpec(labels=from_file("\n".join(reversed(rows)))).labels == labels


def test_punctuation_can_be_a_label():
    assert from_file(b'a\n,\n;\n"\n.') == list('a,;".')


def test_a_byte_order_mark_in_a_forms_text_is_no_part_of_a_label():
    assert from_file("\ufeffcat\ndog") == ["cat", "dog"]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (b"3 blue\n1 red\n2 green", "from 0, but line 2 has 1 and 0 is missing"),
        (b"red,1\ngreen,2", "from 0, but line 1 has 1"),
        (b"0 red\n\n1 green\n3 blue", "line 4 has 3 and 2 is missing"),
        (b"red,0\ngreen,1\nblue,1", "line 3 repeats the index 1 of line 2"),
        (b"0,red\ngreen\n2,blue", "line 2 lacks an index"),
        (b'0,red\n1,""\n2,blue', "line 2 has no label"),
        (b"0,red,1\n1,green,0", "first and the last column"),
        (b"index,code,name\n0,r,red\n1,g,green", "line 1 names more columns"),
        (b"green,1,seen\nred,0,seen", "line 2 has more columns"),
        (b"red,green", "one label or several"),
        (b'{"0": "red", "0": "green"}', "1 is missing"),
        (b"{0: 'red', 0: 'green'}", "1 is missing"),
        (b"{0: red}", "not valid JSON"),
        (b'["red", null]', "index 1 is not text"),
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"[]", "empty"),
        (bytes(range(256)), "cannot be read as text"),
        ("кошка\nсобака\n".encode("cp1251"), "Save it as UTF-8"),
        ("red\ngreen".encode("utf-16-le"), "Save it as UTF-8"),
        pytest.param(b"a\n" * 2**23, "8 MiB", id="large"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(file, words):
    with pytest.raises(SaliqError, match=words):
        from_file(file)
