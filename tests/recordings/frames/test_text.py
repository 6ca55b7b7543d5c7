import numpy as np
import pytest

from railsight.pipeline import InputError
from tests.recordings import files

ROWS = "1.5,-2.25,0.5,7\n10,0.125,-1,9\n"
PLAIN = "x,y,z,intensity\n" + ROWS


def read(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return files.only_frame(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        ROWS,
        *(PLAIN.replace(",", separator) for separator in (";", "\t", " ", "   ", "|", " , ")),
        *(text.replace(",", separator).replace(".", ",") for separator in ";\t " for text in (PLAIN, ROWS)),
        '"X","Y","Z","Intensity"\n"1,5","-2,25","0,5","7"\n"10","0,125","-1","9"\n',
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        ("Messfahrt Zürich, Gleis 3,,\n,,,\n" + PLAIN + ",,,\nEnd of file\n").encode("cp1252"),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Scan 12 of 40\n2024-03-01 10:00\n" + ROWS.replace(",", " "),
        "2\n1.5 -2.25 0.5 7 255 0 0\n10 0.125 -1 9 0 255 0\n",
        "//X Y Z Intensity\n2\n" + ROWS.replace(",", " "),
        "# made by a script\n# x y z intensity\n1.5,-2.25,0.5,7\n# a remark\n10,0.125,-1,9",
        "# Columns: intensity x y z\n7 1.5 -2.25 0.5\n9 10 0.125 -1\n",
        "# each line holds x y z in metres\n" + ROWS,
        "X (m) Y (m) Z (m) Intensity\n" + ROWS.replace(",", " "),
        "x,y,z,intensity\nm,m,m,-\n" + ROWS,
        "intensity,label,Points:2,Points:1,Points:0\n7,rail,0.5,-2.25,1.5\n9,wall,-1,0.125,10\n",
        ",x,y,z,intensity\n0,1.5,-2.25,0.5,7\n1,10,0.125,-1,9\n",
        "0,1,2,3\n" + ROWS,
        ",0,1,2,3\n0,1.5,-2.25,0.5,7\n1,10,0.125,-1,9\n",
        PLAIN.replace("\n", ",\n"),
        ROWS.replace("\n", ",\n"),
        "x,y,z,intensity\n1.5,-2.25,0.5,7\nx,y,z,intensity\n10,0.125,-1,9\n",
        "x,y,z,intensity\n+1.5E0,\u22122.25,.5,7.\n1e1,125e-3,-1,9\n",
    ],
)
def test_every_export_gives_the_same_points(tmp_path, content):
    assert files.table(read(tmp_path, content).points).tolist() == [[1.5, -2.25, 0.5, 7], [10, 0.125, -1, 9]]


def test_missing_values_are_no_return(tmp_path):
    cloud = read(tmp_path, PLAIN + ",,,0\n#DIV/0!,NA,NA,0\nnan,nan,nan,0\n3,4,5,\n")
    assert (len(cloud.points), cloud.count_returns()) == (6, 3)


def test_a_header_alone_is_a_frame_without_points(tmp_path):
    assert len(read(tmp_path, "x;y;z\n").points) == 0


def test_a_colour_or_a_normal_is_not_intensity(tmp_path):
    assert read(tmp_path, "1.5 2 3 255 0 0\n").points.dtype.names == ("x", "y", "z")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y,z\n1,5,2,5,3,5\n", "line 1 names 3 columns but the points have 6"),
        ("1,5,2,5,3,5\n", "commas may be decimal marks"),
        ("x;y;z\n1.234;2,5;3\n", "line 2: '2,5' mixes with another decimal mark"),
        ("x;y;z\n1;2;3\n1.234,5;2;3\n", "line 3: '1.234,5' is not a number"),
        (PLAIN + "1,2\n", "line 4 has 2 values"),
        (PLAIN + "1,2,3\n", "line 4 has 3 values"),
        (PLAIN + "1,2,3,4,5\n", "line 4 has 5 values"),
        ("1.5- 2.5- 3 4\n" + ROWS.replace(",", " "), "line 1: '1.5-' is not a number"),
        ("1.5 oops 3 4\n" + ROWS.replace(",", " "), "line 1: 'oops' is not a number"),
        ("range,azimuth,elevation,intensity\n" + ROWS, "without x, y and z"),
        ("# range azimuth elevation intensity\n" + ROWS, "without x, y and z"),
        ("X (mm),Y (mm),Z (mm),Intensity\n" + ROWS, "in millimetres"),
        ("# units: mm\n" + PLAIN, "in millimetres"),
        ("x_ft,y_ft,z_ft,Intensity\n" + ROWS, "in ft"),
        ("x,y,z,intensity\ncm,cm,cm,\n" + ROWS, "in centimetres"),
        ("x,y\n1.5,2.5\n", "x, y and z"),
        ("1.5 2.5\n3.5 4.5\n", "x, y and z"),
        ("".join(f"{k} {x:.2f} 2.5 0.5\n" for k, x in enumerate(np.linspace(3, 9, 30))), "counts the rows"),
        (" \n\n", "the file is empty"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)
