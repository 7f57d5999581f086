"""Labels images without headstart: python THIS_SCRIPT ONNX_FILE IMAGES…"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession(sys.argv[1])
about = json.loads(session.get_modelmeta().custom_metadata_map["headstart"])
short, size = about["short_side"], about["image_size"]
for path in sys.argv[2:]:
    with Image.open(path) as file:
        file.draft(None, (2 * max(short, 64),) * 2)
        image = ImageOps.exif_transpose(file).convert("RGB")
    width, height = (round(side * short / min(image.size)) for side in image.size)
    image = image.resize((width, height), Image.Resampling[about["interpolation"].upper()])
    if about["crop"]:
        left, top = (width - size) // 2, (height - size) // 2
        image = image.crop((left, top, left + size, top + size))
    square = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
    [odds] = session.run(["probabilities"], {"images": square[None]})[0]
    print(path, about["classes"][odds.argmax()], f"{odds.max():.4f}", sep="\t")
