"""Score a model on the COCO photos that training holds out. Designs are chosen on these.

python recipes/validate.py DATA/people [MODEL]
"""

import json
import sys
from pathlib import Path

import people

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from accuracy import photo_scores

from limbtrack import Model

if __name__ == "__main__":
    folder = Path(sys.argv[1], "coco-train")
    truth = json.loads((folder / "annotations.json").read_bytes())
    truth["images"] = truth["images"][:: people.HELD_OUT_EVERY]
    kept = {image["id"] for image in truth["images"]}
    truth["annotations"] = [entry for entry in truth["annotations"] if entry["image_id"] in kept]
    print(photo_scores(Model(*sys.argv[2:]), folder / "images", truth))
