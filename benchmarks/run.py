"""Accuracy and whole-process speed beside the peer, in one run.

    python benchmarks/run.py DATA WORK --peer-python PYTHON --peer-weights yolo11n-pose.pt [PART...]

PYTHON is an interpreter that has ultralytics, openvino, onnx and lap. The figures are printed and
added to WORK/results.json. Run nothing else meanwhile.
"""

import argparse
import json
from pathlib import Path

import ablations
import graph_methods
import graph_tracking
import linking
import occlusion
import scaling
import stages
import versus
import walkers
from bench import Bench

PARTS = {
    "photos": versus.photos,
    "tracking": versus.tracking,
    "limbs": versus.limbs,
    "speed": versus.speed,
    "stages": stages.shares,
    "linking": linking.accuracy,
    "occlusion": occlusion.pillar,
    "scaling": scaling.commands,
    "method-scaling": scaling.methods,
    "methods": graph_methods.photos,
    "method-tracks": graph_tracking.tracking,
    "matching": graph_tracking.matching,
    "ablations": ablations.bundled,
    "retrained": ablations.retrained,
    "walkers": walkers.detection,
    "walker-tracks": walkers.tracking,
    "gait": walkers.hidden_legs,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default"
    )
    parser.add_argument("--peer-python", type=Path)
    parser.add_argument("--peer-weights", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="of each timing; the median counts")
    parser.add_argument("--hog-python", type=Path, help="an interpreter that has OpenCV 4")
    parser.add_argument("--minutes", type=float, default=10, help="of each run of `retrained`")
    options = parser.parse_intermixed_args()
    bench = Bench(
        options.data, options.work, options.peer_python, options.peer_weights, options.repeats,
        options.hog_python, options.minutes,
    )  # fmt: skip
    file = options.work / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for name in options.parts or PARTS:
        print(name, flush=True)
        results[name] = {}
        for title, figures in PARTS[name](bench):
            results[name][title] = figures
            print(f"  {title}: {json.dumps(figures)}", flush=True)
            file.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
