"""Train SLEAP (sleap-nn) for a time and predict. Runs in its own environment.

python sleap_peer.py TRAIN.slp TEST.slp OUT.slp MINUTES
"""

import functools
import sys
from pathlib import Path

import lightning
import sleap_io
from sleap_nn.legacy_predict import run_inference
from sleap_nn.train import train

TRAINER = lightning.Trainer.__init__


def fit(labels: str, folder: Path, head: str, minutes: float, scale: float, **head_options) -> str:
    """A small U-Net, as in SLEAP's own profiles, turned by any angle as ours is."""
    lightning.Trainer.__init__ = functools.partialmethod(
        TRAINER, max_time={"seconds": 60 * minutes}
    )
    unet = {"filters": 16, "filters_rate": 2.0, "max_stride": 16, "output_stride": 2}
    train(
        train_labels_path=[labels], data_pipeline_fw="torch_dataset_cache_img_memory",
        ensure_grayscale=True, scale=scale, batch_size=4, backbone_config={"unet": unet},
        head_configs={head: {"confmaps": {"sigma": 2.5, "output_stride": 2, **head_options}}},
        geometry_aug={"rotation_min": -180, "rotation_max": 180, "rotation_p": 1.0},
        min_train_steps_per_epoch=50, max_epochs=10**6, enable_progress_bar=False,
        save_ckpt=True, ckpt_dir=str(folder), run_name=head, trainer_accelerator="cpu",
    )  # fmt: skip
    return str(folder / head)


def main(labels: str, test: str, output: str, minutes: str) -> None:
    folder, budget = Path(output).with_suffix(""), float(minutes)
    count = max(len(frame.instances) for frame in sleap_io.load_slp(labels))
    if count == 1:
        models = [fit(labels, folder, "single_instance", budget, 0.5)]
    else:
        models = [
            fit(labels, folder, "centroid", budget / 3, 0.25, anchor_part="thorax"),
            fit(labels, folder, "centered_instance", 2 * budget / 3, 1.0, anchor_part="thorax"),
        ]
    # No threshold, so that every joint of every animal gets an answer, as ours are scored.
    run_inference(
        test,
        model_paths=models,
        output_path=output,
        max_instances=count,
        peak_threshold=0.0,
        device="cpu",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
