"""Tables as competitions, archives and annotation tools write them."""

from pathlib import Path

import pytest

from headstart.errors import InputError
from headstart.jobs.fingerprints import fingerprint
from headstart.study.labels import Columns
from little_sets import ROOT, classes_in, groups, listing, notes, read, write

pytestmark = pytest.mark.usefixtures("workdir")
TREES = {"images/t1.png": "elm", "images/t2.png": "elm", "images/t3.png": "oak"}
TREES["images/t 4.png"] = "oak"


def table(header, row):
    """The four trees, with `row` as the form of each line."""
    rows = [
        row.format(
            id=Path(name).stem, label=label, elm=int(label == "elm"), oak=int(label == "oak")
        )
        for name, label in TREES.items()
    ]
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,label", "{id},{label}"),
        ("image_id,dx,age", "{id},{label},40"),
        ("Image,Baum", "{id}.png,{label}"),
        ("Bild;Art", "{id}.PNG;{label}"),
        ("Bild;Art", "{id};{label}"),
        (",file_name,class_id,species", "0,{id}.jpg,{oak},{label}"),
        ("image,class_name,target", "{id},{label},{oak}"),
        ("image,elm,oak,ash", "{id},{elm}.0,{oak}.0,0.0"),
        ("filename, elm, oak, Unlabeled", "{id}.png, {elm}, {oak}, 0"),
        ("path,label", "C:\\Users\\me\\trees\\images\\{id}.png,{label}"),
        ("annotation_id,choice,id,image", "1,{label},7,/data/upload/3/0a1b2c3d-{id}.png"),
        ("choice,image", "{label},/data/local-files/?d=images%2F{id}.png"),
        ("filename,width,class,xmin", "{id}.png,8,{label},1\n{id}.png,8,{label},5"),
        ("", "images/{id}.png {label}"),
        ("", "{id}.png\t{label}"),
        ("", "{label},images/{id}.png"),
        ("", "{id},{label}"),
        ("# my trees", "images/{id}.png   {label}"),
        ("path label", "images/{id}.png {label}"),
    ],
)
@pytest.mark.parametrize("named", ["", "trees.csv"])
def test_a_table_is_read_whether_it_or_its_folder_is_named(header, row, named):
    write(*TREES, tables={"trees.csv": table(header, row)})
    assert read(named) == TREES


@pytest.mark.parametrize(
    ("header", "row", "message", "columns"),
    [
        (
            "image,kind,site",
            "{id},{label},{oak}x",
            "`columns: {label: kind}` in the study's dataset, or `--label-column kind`",
            {"label": "kind"},
        ),
        ("image,breed,grade", "{id},{label},{id}", "could each be the label", {"label": "Breed"}),
        ("", "{id}.png,{label},{oak}", "columns: {label: 2}", {"label": "2"}),
        ("a,b,label", "{id}.png,x.png,{label}", "columns: {path: a}", {"path": "a"}),
        ("image,label,set", "{id},{label},B", "columns: {split: none}", {"split": "none"}),
    ],
)
@pytest.mark.parametrize("named", ["", "trees.csv"])
def test_a_refusal_gives_the_line_that_settles_it(header, row, message, columns, named):
    write(*TREES, tables={"trees.csv": table(header, row)})
    with pytest.raises(InputError) as refusal:
        read(named)
    assert message in str(refusal.value)
    assert read(named, **columns) == TREES


@pytest.mark.parametrize("role", ["path", "label", "split", "group"])
@pytest.mark.parametrize("named", ["", "trees.csv"])
def test_a_misspelt_column_is_never_passed_over(role, named):
    write(*TREES, tables={"trees.csv": table("image,label,site", "{id},{label},x")})
    with pytest.raises(InputError, match="column 'sight'"):
        read(named, **{role: "sight"})


@pytest.mark.parametrize(
    "text",
    [
        "image,elm,oak\nt1,1,0\nt2,1,1",
        "image,labels\nt1,elm\nt2,elm|oak\nt3,oak",
        'image,choice\nt1,elm\nt2,"{""choices"": [""elm"", ""oak""]}"',
    ],
)
def test_several_labels_for_an_image_are_refused(text):
    write(*TREES, tables={"trees.csv": text})
    with pytest.raises(InputError, match="line 3 has several labels"):
        read("trees.csv")


def test_a_competition_folder_is_labelled_by_its_training_table():
    tables = {
        "train.csv": "id,label\n1,elm\n2,oak",
        "test.csv": "id\n1\n2",
        "sample_submission.csv": "id,label\n1,elm\n2,elm",
        "classes.csv": "id,label\n1,ash\n2,yew",
    }
    write(*(f"{part}_images/{n}.png" for part in ("train", "test") for n in (1, 2)), tables=tables)
    assert read() == read("train.csv") == {"train_images/1.png": "elm", "train_images/2.png": "oak"}
    assert "Left out 2 files without a label: test_images/1.png" in notes()


def test_a_table_in_each_split():
    text = "filename,elm,oak\n1.png,1,0\n2.png,0,1"
    parts = {"train": "", "valid": "", "test": "*"}
    write(*(f"{p}/{n}.png" for p in parts for n in (1, 2)))
    write(tables={f"{part}/_classes.csv": text for part in parts})
    assert read() == {
        f"{part}/{number}.png": label + star
        for part, star in parts.items()
        for number, label in ((1, "elm"), (2, "oak"))
    }


def test_a_list_for_each_split():
    lists = {"train.txt": "images/t1.png 0\nimages/t3.png 1", "test.txt": "images/t2.png 0"}
    write(*TREES, tables=lists)
    assert read() == {"images/t1.png": "0", "images/t2.png": "0*", "images/t3.png": "1"}
    assert "test.txt" in notes("train.txt")


def test_lists_of_bare_paths_split_the_class_folders():
    lists = {"meta/train.txt": "elm/1\noak/1", "meta/test.txt": "elm/2", "meta/all.txt": "elm\noak"}
    write(*classes_in("images"), "images/elm/2.png", tables=lists)
    assert read() == {"elm/1.png": "elm", "elm/2.png": "elm*", "oak/1.png": "oak"}
    assert read("meta/train.txt") == {"../images/elm/1.png": "elm", "../images/oak/1.png": "oak"}


@pytest.mark.parametrize(
    ("heading", "trained", "tested"),
    [("phase", "Training", "holdout"), ("is_test", "0", "1"), ("is_train", "True", "False")],
)
def test_a_split_column_is_told_by_its_cells(heading, trained, tested):
    write(*TREES, tables={"t.csv": f"id,label,{heading}\nt1,elm,{trained}\nt2,elm,{tested}"})
    assert read("t.csv") == {"images/t1.png": "elm", "images/t2.png": "elm*"}


def test_split_folders_in_a_tables_paths_are_its_split():
    write(tables={"t.csv": "path,label\ntrain/1.png,elm\ntest/1.png,elm"})
    assert read("t.csv") == {"train/1.png": "elm", "test/1.png": "elm*"}
    assert set(read("t.csv", split="none").values()) == {"elm"}


@pytest.mark.parametrize("blank", ["", "-1"])
def test_test_rows_without_labels_are_left_out(blank):
    write(*TREES, tables={"t.csv": f"id,label,split\nt1,elm,train\nt2,{blank},test"})
    assert read("t.csv") == {"images/t1.png": "elm"}
    assert "Left out 1 file without a label: images/t2.png." in notes("t.csv")


def test_an_id_is_never_given_another_image():
    write("a/1.png", "b/1.png", "b/2.png", tables={"ids.csv": "id,label\n1,elm\n2,oak"})
    with pytest.raises(InputError, match=r"'1' could be any of a/1\.png, b/1\.png"):
        read("ids.csv")
    write(tables={"paths.csv": "path,label\na/1.png,elm\na/2.png,oak"})
    assert read("paths.csv") == {"a/1.png": "elm", "a/2.png": "oak"}


def test_a_table_beside_class_folders_adds_groups_or_is_weighed_against_them():
    names = ["elm/1.png", "elm/2.png", "oak/3.png", "oak/4.png"]
    by_folder = {name: name[:3] for name in names}
    write(*names, tables={"t.csv": "id,label,patient_id\n1,0,p\n2,0,q\n3,1,q\n4,1,r"})
    assert read() == by_folder
    assert ["elm/2.png", "oak/3.png"] in groups()
    write(tables={"t.csv": "id,label,patient_id\n1,0,p\n2,0,q\n3,,q\n4,1,r"})
    assert ["elm/2.png", "oak/3.png"] in groups()
    assert "line 4: its label is empty" in notes()
    write(tables={"t.csv": "id,label\n1,sick\n2,well\n3,sick\n4,well"})
    assert list(read().values()) == ["sick", "well"] * 2
    write(tables={"t.csv": "id,label\n1,elm\n2,oak\n3,oak\n4,oak"})
    with pytest.raises(InputError, match=r"the folders and t\.csv put the images in different"):
        read()
    assert read(label="none") == by_folder
    assert read(label="label")["elm/2.png"] == "oak"


def test_tables_that_disagree_are_refused():
    write(*TREES, tables={"a.csv": table("id,label", "{id},{label}")})
    write(tables={"b.csv": table("id,label", "{id},ash")})
    with pytest.raises(InputError, match=r"a\.csv and b\.csv both list .* Name the table"):
        read()


@pytest.mark.parametrize("annotations", ["train/_annotations.coco.json", "Annotations/1.xml"])
def test_annotations_that_are_not_read_are_named(annotations):
    write("train/1.png", "valid/1.png", tables={annotations: "{}"})
    with pytest.raises(InputError, match=f"{annotations} is in a format that is not read"):
        read()


def grouped(headings, *cells, **columns):
    rows = [f"{row}.png,{'ab'[row % 2]},{cell}" for row, cell in enumerate(cells)]
    write(tables={"t.csv": "\n".join([f"path,label,{headings}", *rows])})
    return ["".join(name[0] for name in names) for names in groups("t.csv", **columns)]


def test_a_column_of_patients_is_the_group():
    assert grouped("Patient ID", "p", "P", "q", "NA", "NA") == ["01", "2"]
    assert "images with the same 'Patient ID' stay on one side" in notes("t.csv")
    assert grouped("Patient ID", "p", "p", "q", group="none") == []
    assert grouped("farm", "p", "p", "q", group="farm") == ["01", "2"]


def test_the_widest_of_several_columns_is_the_group():
    assert grouped("lesion_id,patient_id", "1,p", "2,p", "1,q", "7,", "7,") == ["01", "2", "34"]
    with pytest.raises(InputError, match="'group' and 'patient_id' could each be the group"):
        grouped("group,patient_id", "1,p", "2,p", "1,q")


@pytest.mark.parametrize(
    ("heading", "cells"), [("patient_age", "1123"), ("lesion", "xyxy"), ("patient_id", "pqrs")]
)
def test_other_columns_make_no_groups(heading, cells):
    assert grouped(heading, *cells) == []


def test_a_copy_in_a_table_joins_its_originals_group():
    rows = "path,label,group\n1.png,a,p\n1_flip.png,a,q\n2.png,b,q\n3.png,b,r\n3_aug.png,b,"
    write(tables={"t.csv": rows})
    assert groups("t.csv") == [["1.png", "1_flip.png", "2.png"], ["3.png", "3_aug.png"]]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ("вяз", "дуб")),
        ("cp1251", ("да", "no")),
        ("shift_jis", ("猫", "犬")),
        ("shift_jis", ("良品", "不良品")),
        ("gbk", ("猫", "狗")),
        ("cp1250", ("wiąz", "dąb")),
    ],
)
def test_labels_in_another_encoding_are_refused(encoding, labels):
    write(*TREES)
    (ROOT / "t.csv").write_bytes("id,label\nt1,{}\nt2,{}".format(*labels).encode(encoding))
    with pytest.raises(InputError, match=r"encoding.*Save it as CSV UTF-8"):
        read("t.csv")


@pytest.mark.parametrize("label", ["maçã", "Größe", "œillet", "5 m³", "l’été", "¿qué?", "£5"])
def test_western_labels_are_read_and_shown_with_their_encoding(label):
    write(*TREES)
    (ROOT / "t.csv").write_bytes(f"id,label\nt1,{label}\nt2,oak".encode("cp1252"))
    assert listing("t.csv").entries[0].label == label
    assert f"Windows-1252, which gives the labels {label}." in notes("t.csv")


@pytest.mark.parametrize("named", ["", "t.csv"])
def test_the_fingerprint_follows_images_that_are_found_by_id(named):
    def content():
        return fingerprint(ROOT / named, Path("cache"), Columns(label="kind")).content

    write(*TREES, tables={"t.csv": table("id,kind,site", "{id},{label},x")})
    contents = [content()]
    write("images/t2.png")
    contents.append(content())
    write(tables={"t.csv": table("id,kind,site", "{id},{oak},x")})
    assert len({*contents, content()}) == 3


def test_an_export_beside_folders_that_are_not_its_classes_is_refused():
    export = '{"categories": [{"name": "%s"}]}'
    write("day1/1.png", "day2/2.png", tables={"coco.json": export % "elm"})
    with pytest.raises(InputError, match=r"not the classes in coco\.json.*label: none"):
        read()
    assert set(read(label="none").values()) == {"day1", "day2"}
    write(tables={"coco.json": export % "day1"})
    assert set(read().values()) == {"day1", "day2"}


def test_one_folder_beside_a_table_is_not_a_class():
    write("photos/a.png", "photos/b.png", "photos/c.png")
    write(tables={"t.csv": "id,label\na,elm\nb,oak"})
    assert read() == {"photos/a.png": "elm", "photos/b.png": "oak"}
    assert "Left out 1 file that t.csv does not list: photos/c.png." in notes("t.csv")


def test_a_missing_training_image_is_not_replaced_by_a_test_image():
    write("train/1.png", "test/1.png", "test/2.png", tables={"train.csv": "id,label\n1,a\n2,b"})
    assert read("train.csv") == {"train/1.png": "a", "2": "b"}


def test_a_table_labels_the_flat_test_folder_beside_class_folders():
    write(*classes_in("train"), "test/7.png", tables={"test.csv": "file,label\n7.png,oak"})
    assert read() == {"train/elm/1.png": "elm", "train/oak/1.png": "oak", "test/7.png": "oak*"}


def test_a_test_table_with_one_label_throughout_gives_none():
    form = "\n".join(["id,label", *(f"q{number},0" for number in range(10))])
    write(*TREES, *(f"images/q{number}.png" for number in range(10)))
    write(tables={"train.csv": table("id,label", "{id},{label}"), "test.csv": form})
    assert read() == TREES


def test_boxes_for_each_image_are_not_taken_for_a_table():
    write("images/1.png", "images/2.png", tables={"labels/1.txt": "1 0.5 0.5 0.2 0.2"})
    with pytest.raises(InputError, match=r"labels/1\.txt is no table of these images' classes"):
        read()


def test_folders_with_a_table_each_are_not_classes():
    text = "file,label\n1.png,elm\n2.png,oak"
    write(*(f"{site}/{number}.png" for site in ("east", "west") for number in (1, 2)))
    write(tables={"east/labels.csv": text, "west/labels.csv": text})
    assert list(read().values()) == ["elm", "oak"] * 2
