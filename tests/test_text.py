import pytest

import farse_deploy as fd
from farse_runtime.events.formats import binary

EVENTS = [(0, 1, 2, 1), (1500, 30, 4, 0), (2_000_001, 5, 6, 1)]
CLEAN = "0,1,2,1\n1500,30,4,0\n2000001,5,6,1\n"
SECONDS = "0.000000 1 2 1\n0.001500 30 4 0\n2.000001 5 6 1\n"


def read(tmp_path, content, **options):
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return fd.read_events(tmp_path / "a.csv", **options).read().tolist()


@pytest.mark.parametrize("chunk_bytes", [3, 4096])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",0\n", ",-1\n"),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n"),
        CLEAN.replace(",", ".0,"),
        ("T,X,Y,P\n" + CLEAN).replace("\n", "\r\n").encode("utf-8-sig"),
        ("t,x,y,p\n" + CLEAN).replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("t (µs);x;y;polarity\n" + CLEAN.replace(",", ";")).encode("cp1252"),
        "sep=;\nDrive 7, 2 May;;;\n;;;\nt;x;y;p\n" + CLEAN.replace(",", ";") + ";;;\n;;;\n",
        "# a comment\n" + CLEAN.replace("\n", " # and, another\n", 1) + "\n# the end",
        "".join('"' + line.replace(",", '","') + '"\n' for line in ["t,x,y,p", *CLEAN.split()]),
        ",x,y,on,timestamp,note\n0,1,2,1,0,a\n1,30,4,0,1500,\n2,5,6,1,2000001,c\n",
        "# x y ts p\n1 2 0 1\n30 4 1500 0\n5 6 2000001 1\n",
        "t,x,y,p\n0,1,2,1\nt,x,y,p\n1500,30,4,0\n2000001,5,6,1\n",
        "time [ms],x,y,p\n0,1,2,1\n1.5,30,4,0\n2000.001,5,6,1\n",
        "t_ns,x,y,p\n0,1,2,1\n1500000,30,4,0\n2000001000,5,6,1\n",
        SECONDS,
        "240 180\n" + SECONDS,
        SECONDS.replace(" ", ";").replace(".", ","),
        SECONDS.replace("0.001500", "1.5E-03"),
    ],
)
def test_text_as_people_save_it_gives_the_same_events(tmp_path, monkeypatch, content, chunk_bytes):
    monkeypatch.setattr(binary, "_CHUNK_BYTES", chunk_bytes)
    assert read(tmp_path, content) == EVENTS


def test_options_settle_the_order_and_the_unit(tmp_path):
    assert (
        read(tmp_path, "1 2 0 1 9\n30 4 1.5 0 9\n5 6 2000.001 1 9\n", columns="x,y,t,p,skip", time_unit="ms")
        == EVENTS
    )


def test_times_since_1970_keep_every_microsecond(tmp_path):
    assert read(tmp_path, "1633953690.975951 1 2 1\n")[0][0] == 1633953690975951
    assert read(tmp_path, "1633953690975951499 1 2 1\n", time_unit="ns")[0][0] == 1633953690975951
    assert read(tmp_path, f"{2**63 - 1} 1 2 1\n", time_unit="us")[0][0] == 2**63 - 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "2000002,five,6,1\n", "line 4 has 'five' as its x"),
        (CLEAN + "2000002,5,6\n2000003,5,6,1\n", "line 4 has '' as its polarity"),
        (CLEAN + "2000002,5,6,12000003,5,6,1\n", "line 4 has more fields"),
        ("1,2,3\n4,5,6\n", "no line has the four numbers"),
        (CLEAN + "#DIV/0!,5,6,1\n", "line 4 starts with the spreadsheet error #DIV/0!"),
        ("0,1,2,1,7\n", "5 columns.*--columns"),
        ("x,y,when,p\n1,2,3,1\n", "does not name each.*--columns"),
        ("1.63395E+15,1,2,1\n", "has lost digits"),
        ("999;1;2;1\n1.009;1;2;1\n", "thousands separator"),
        ('t,x,y,p\n"1,009,000",1,2,1\n', "'1,009,000' as its time"),
        ("Dear reader,\nthis is a letter.\n", "no line has the four numbers"),
        pytest.param("1" * 100_000, "longer than 65536", id="long"),
    ],
)
def test_bad_or_ambiguous_text_names_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)
