"""Miniature downloads in each dataset's official layout: two classes, with two training images
and one test image each. Each builder returns the files to serve, by name."""

import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
from PIL import Image
from scipy.io import savemat

# An image's shade says which it is: class, then number. Number 2 is the test image.
IMAGES = [(label, number) for label in (0, 1) for number in range(3)]
TRAIN, TEST = ([image for image in IMAGES if (image[1] == 2) == test] for test in (False, True))
PARTS = {"train": TRAIN, "test": TEST}


def shade(label, number):
    return 20 + 120 * label + 40 * number


def picture(label, number, kind="JPEG"):
    buffer = io.BytesIO()
    Image.new("L", (12, 10), shade(label, number)).save(buffer, kind)
    return buffer.getvalue()


def lines(rows):
    return "\n".join(rows).encode()


def mat(**arrays):
    savemat(buffer := io.BytesIO(), arrays)
    return buffer.getvalue()


def tar(files, top=""):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(top + name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files, top=""):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(top + name, content)
    return buffer.getvalue()


def named(classes, pattern="{}/{}.jpg"):
    return {image: pattern.format(classes[image[0]], image[1]) for image in IMAGES}


def pictures(names, folder):
    return {f"{folder}/{name}": picture(*image) for image, name in names.items()}


def cub200():
    names = named(["001.Albatross", "002.Auklet"])
    files = {
        **pictures(names, "CUB_200_2011/images"),
        "CUB_200_2011/images.txt": lines(f"{i} {name}" for i, name in enumerate(names.values(), 1)),
        "CUB_200_2011/train_test_split.txt": lines(
            f"{i} {int(image in TRAIN)}" for i, image in enumerate(names, 1)
        ),
        "attributes.txt": b"",
    }
    return {"CUB_200_2011.tgz": tar(files)}


def dogs():
    names = named(["n01-Chihuahua", "n02-pug"])
    lists = {
        f"{part}_list.mat": mat(file_list=np.array([[names[i]] for i in images], object))
        for part, images in PARTS.items()
    }
    return {"images.tar": tar(pictures(names, "Images")), "lists.tar": tar(lists)}


def cars(box=10):
    files, labels = {"cars_annos.mat": b"of another packaging"}, {}
    columns = [(name, object) for name in ("bbox_x2", "bbox_y2", "class", "fname")]
    for part, images in PARTS.items():
        rows = [(box, box, label + 1, f"{i:05}.jpg") for i, (label, _) in enumerate(images, 1)]
        labels[part] = mat(annotations=np.array(rows, columns))
        files |= {f"cars_{part}/{r[3]}": picture(*i) for r, i in zip(rows, images, strict=True)}
    return {
        "stanford-cars.tgz": tar(files, "stanford-cars/"),
        "cars_train_annos.mat": labels["train"],
        "cars_test_annos_withlabels.mat": labels["test"],
    }


def flowers102():
    names = {image: f"image_{i:05}.jpg" for i, image in enumerate(IMAGES, 1)}
    ids = {part: [IMAGES.index(image) + 1 for image in images] for part, images in PARTS.items()}
    return {
        "102flowers.tgz": tar(pictures(names, "jpg")),
        "imagelabels.mat": mat(labels=[label + 1 for label, _ in IMAGES]),
        "setid.mat": mat(trnid=ids["train"], valid=[1, 2], tstid=ids["test"]),
    }


def indoor67():
    names = named(["bakery", "buffet"], "{}/with space {}.jpg")
    files = {**pictures(names, "Images"), "Images/bakery/unlisted.jpg": picture(1, 0)}
    lists = {f"{p.title()}Images.txt": lines(names[i] for i in own) for p, own in PARTS.items()}
    return {"indoorCVPR_09.tar": tar(files), **lists}


def dtd():
    names = named(["banded", "waffled"])
    lists = {f"labels/{part}1.txt": lines(names[i] for i in own) for part, own in PARTS.items()}
    files = {**pictures(names, "images"), **lists, "images/waffled/.directory": b""}
    return {"dtd-r1.0.1.tar.gz": tar(files, "dtd/")}


def pets():
    names = named(["Abyssinian", "american_bulldog"], "{}_{}")
    files = {f"images/{name}.jpg": picture(*image, "GIF") for image, name in names.items()}
    lists = {
        f"annotations/{part}.txt": lines(f"{names[i]} {i[0] + 1} {i[0] + 1} 1" for i in own)
        for part, own in (("trainval", TRAIN), ("test", TEST))
    }
    files["images/Abyssinian_100.mat"] = b""
    return {"images.tar.gz": tar(files), "annotations.tar.gz": tar(lists)}


def food101():
    classes = ["apple_pie", "waffles"]
    lists = {
        f"meta/{part}.json": json.dumps(
            {name: [f"{name}/{n}" for c, n in own if c == i] for i, name in enumerate(classes)}
        ).encode()
        for part, own in PARTS.items()
    }
    return {"food-101.tar.gz": tar({**pictures(named(classes), "images"), **lists}, "food-101/")}


def cifar100():
    files = {
        part: {
            "data": np.array([np.full(3072, shade(*image), np.uint8) for image in own]),
            "fine_labels": [label for label, _ in own],
        }
        for part, own in PARTS.items()
    }
    files["meta"] = {"fine_label_names": ["apple", "bed"]}
    pickles = {name: pickle.dumps(content) for name, content in files.items()}
    return {"cifar-100-python.tar.gz": tar(pickles, "cifar-100-python/")}


def tiny_imagenet():
    files = {
        "wnids.txt": b"n1\nn0\n",
        "train/n0/n0_boxes.txt": b"",
        "test/images/test_0.JPEG": picture(0, 0),
        "val/val_annotations.txt": lines(f"val_{c}.JPEG\tn{c}\t0\t0\t9\t9" for c, _ in TEST),
        **{f"val/images/val_{c}.JPEG": picture(c, n) for c, n in TEST},
        **{f"train/n{c}/images/n{c}_{n}.JPEG": picture(c, n) for c, n in TRAIN},
    }
    return {"tiny-imagenet-200.zip": zipped(files, "tiny-imagenet-200/")}


def caltech101():
    files = pictures(named(["Faces", "ant"]), "101_ObjectCategories")
    files["101_ObjectCategories/BACKGROUND_Google/tmp"] = picture(0, 0)
    inner = {"101_ObjectCategories.tar.gz": tar(files), "Annotations.tar": b""}
    return {"caltech-101.zip": zipped(inner, "caltech-101/")}
