"""Other people's models that can be fetched by name."""

import hashlib
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import platformdirs

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import replacing

REPOSITORY = "Tau-J/RTMPose"


class Entry(NamedTuple):
    description: str
    archive: str
    size: int  # of the ONNX file in the archive, as is the hash
    sha256: str
    licence: str = "Apache-2.0; some training data is non-commercial"


CATALOGUE = {
    "rtmpose-s": Entry(
        "RTMPose-s, 17 joints",
        "rtmposev1/onnx_sdk/rtmpose-s_simcc-body7_pt-body7_420e-256x192-acd4a1ef_20230504.zip",
        21_890_172,
        "9aeb635b83f86aea45cf45d85798f7eba1a162de8e0d721c44e54fe5eebaf47d",
    ),
    "rtmpose-m-feet": Entry(
        "RTMPose-m, 26 joints with feet",
        "rtmposev1/onnx_sdk/rtmpose-m_simcc-body7_pt-body7-halpe26_700e-256x192-4d3e73dd_20230605.zip",
        55_685_444,
        "26f3a19e61304a600dfb82d1001d41d24343b89fc70a33ffc84657e0b0bf2ecf",
    ),
}


def cached_path(name: str) -> Path:
    return platformdirs.user_cache_path("limbtrack") / "models" / f"{CATALOGUE[name].sha256}.onnx"


def fetch(name: str) -> Path:
    """The model's ONNX file. Once it is in the cache, no connection is opened."""
    entry, path = CATALOGUE[name], cached_path(name)
    if path.exists():
        return path
    import huggingface_hub

    advice = (
        f"get {entry.archive} from the Hugging Face repository {REPOSITORY}, unzip it, "
        "and give its end2end.onnx as --model"
    )
    try:
        with tempfile.TemporaryDirectory() as folder:
            # The repository is public, so the user's token is not sent.
            file = huggingface_hub.hf_hub_download(
                REPOSITORY, entry.archive, cache_dir=folder, token=False
            )
            with zipfile.ZipFile(file) as archive:
                member = next(n for n in archive.namelist() if n.endswith("end2end.onnx"))
                contents = archive.open(member).read(entry.size + 1)
    except Exception as error:
        raise LimbtrackError(
            f"{name}: the download failed ({type(error).__name__}); {advice}"
        ) from error
    if hashlib.sha256(contents).hexdigest() != entry.sha256:
        raise LimbtrackError(
            f"{name}: the download is not the expected file; try again, or {advice}"
        )
    with replacing(path) as partial:
        partial.write_bytes(contents)
    return path
