import socket
import threading
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import videos
from PIL import Image

import limbtrack
from limbtrack import LimbtrackError, Poses, Tracks
from limbtrack.core import geometry, human
from limbtrack.core.tracks import VideoInfo
from limbtrack.render.draw import track_colour
from limbtrack.video import reader
from limbtrack.video.images import read_image
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Video
from limbtrack.video.seeking import FrameSeeker


def corners(pixels):
    return pixels[[[5], [-6]], [5, -6]].astype(int)


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "size"),
    [
        ("a.mp4", "libx264", "yuv420p", (48, 64)),
        ("a.mov", "libx265", "yuv420p10le", (48, 64)),
        ("a.webm", "libvpx-vp9", "yuv420p", (47, 63)),
        ("a.mkv", "libsvtav1", "yuv420p", (64, 64)),
        ("a.avi", "mjpeg", "yuvj422p", (48, 64)),
        ("a.mov", "png", "rgb24", (47, 63)),
        ("50% [é] a:b %d.MKV", "libx264", "yuv444p", (47, 63)),
    ],
)
def test_codecs_give_the_picture_that_was_written(tmp_path, name, codec, pixels, size):
    video = Video(videos.write(tmp_path / name, [videos.quadrants(*size)] * 3, codec, pixels))
    frames = list(video)
    assert [frame.number for frame in frames] == [0, 1, 2]
    assert frames[0].picture.shape == size
    np.testing.assert_allclose(corners(frames[2].picture.to_numpy()), videos.COLOURS, atol=10)
    assert not video.damage


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_rotation_tag_is_applied(tmp_path, turns, mirrored):
    path = videos.write(
        tmp_path / "a.mp4",
        [videos.quadrants()],
        setup=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored),
    )
    expected = np.rot90(videos.quadrants(), turns)[:, :: -1 if mirrored else 1]
    shown = next(iter(Video(path))).picture.to_numpy()
    assert shown.shape == expected.shape
    np.testing.assert_allclose(corners(shown), corners(expected), atol=10)


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    shown = next(
        iter(Video(videos.write(tmp_path / "a.mp4", [videos.quadrants()], setup=stretch)))
    ).picture
    assert shown.shape == (48, 96)
    np.testing.assert_allclose(corners(shown.to_numpy()), videos.COLOURS, atol=10)


@pytest.mark.parametrize("scale", [1.5, 0.4, 0.13])
def test_a_view_puts_a_spot_where_its_matrix_says(tmp_path, scale):
    y, x = np.indices((400, 600))
    spot = np.dstack([255 * np.exp(-((x - 311) ** 2 + (y - 187) ** 2) / 500)] * 3).astype(np.uint8)
    decoded = next(iter(Video(videos.write(tmp_path / "a.mkv", [spot], "ffv1")))).picture
    fit = geometry.affine(np.array([311, 187]), np.array([60.3, 55.6]), scale)
    for picture in (Picture(spot), decoded):
        moments = cv2.moments(
            np.maximum(picture.view(fit, (112, 120))[40:72, 45:77, 1] - 120.0, 0) ** 2
        )
        centre = 45 + moments["m10"] / moments["m00"], 40 + moments["m01"] / moments["m00"]
        np.testing.assert_allclose(centre, (60.3, 55.6), atol=0.15)


def test_uneven_times_that_start_late_stay_true_in_tracks_and_overlay(tmp_path, scene, model):
    times = np.array([0, 0.04, 0.05, 0.2, 0.21, 0.45, 0.5])
    path = videos.write(tmp_path / "a.mkv", [scene.draw(t) for t in times], times=times + 3)
    tracks = limbtrack.track(path, model=model)
    np.testing.assert_allclose(tracks.track(0).times, times, atol=1e-6)
    limbtrack.write_overlay(tracks, path, tmp_path / "o.mp4")
    np.testing.assert_allclose(
        [frame.time for frame in Video(tmp_path / "o.mp4")], times, atol=1e-4
    )


def test_ntsc_times_are_exact(tmp_path):
    path = videos.write(tmp_path / "a.mp4", videos.numbered(31), rate=Fraction(30000, 1001))
    assert list(Video(path))[30].time == pytest.approx(1.001)


def test_the_overlay_is_browser_h264_with_sound_and_the_tracks_colour(tmp_path):
    source = videos.write(
        tmp_path / "a.mkv", [np.zeros((121, 161, 3), np.uint8)] * 25, "ffv1", "yuv444p", sound=True
    )
    box = Poses.of(
        human.COCO, np.array([[40, 60, 120, 110]] * 25), track_ids=3, frames=np.arange(25)
    )
    limbtrack.write_overlay(Tracks.collect(box, VideoInfo()), source, tmp_path / "o.mp4")
    with av.open(tmp_path / "o.mp4") as container:
        context = container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt, context.width, context.height) == (
            "h264",
            "yuv420p",
            162,
            122,
        )
        assert sum(chunk.samples for chunk in container.decode(audio=0)) == pytest.approx(
            48_000, rel=0.06
        )
        assert container.duration / av.time_base == pytest.approx(1, abs=0.07)
    for frame in Video(tmp_path / "o.mp4"):
        assert (
            np.abs(frame.picture.to_numpy()[40:60].astype(int) - track_colour(3)).max(axis=-1).min()
            < 25
        )


def test_a_folder_of_frames_is_read_in_natural_order(tmp_path):
    for number, pixels in enumerate(videos.numbered(12)):
        Image.fromarray(pixels).save(tmp_path / f"Frame{number}.PNG")
    frames = list(Video(tmp_path, fps=10))
    assert [videos.number_of(frame.picture) for frame in frames] == list(range(12))
    assert frames[5].time == 0.5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_seeking_lands_on_the_exact_frame(tmp_path, name):
    path = videos.write(
        tmp_path / name, videos.numbered(55), options={"g": "12", "crf": "8", "sc_threshold": "0"}
    )
    for number in (40, 13, 0, 54):
        assert videos.number_of(FrameSeeker(path)[number]) == number


def test_a_truncated_file_gives_its_first_frames_and_says_so(tmp_path, clip, run):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size // 3])
    assert run("track", "cut.mp4", "-o", "cut.parquet").refuses("cut.mp4", "damaged")
    assert 10 < limbtrack.load("cut.parquet").frame_count < 100


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.webm"])
def test_other_containers_show_that_they_were_cut_off(tmp_path, scene, name):
    frames = [scene.draw(time)[::4, ::4].copy() for time in scene.times]
    path = videos.write(tmp_path / name, frames, "libvpx" if name == "a.webm" else "libx264")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 0 < len(list(video := Video(path))) < 150
    assert video.damage


@pytest.mark.parametrize("claimed", [5, 900])
def test_a_wrong_frame_count_in_the_header_is_ignored(tmp_path, claimed):
    contents = bytearray(
        (path := videos.write(tmp_path / "a.avi", videos.numbered(30), "mpeg4")).read_bytes()
    )
    place = contents.index(b"strh") + 40
    contents[place : place + 4] = claimed.to_bytes(4, "little")
    path.write_bytes(contents)
    video = Video(path)
    assert video.frame_count == claimed
    assert (len(list(video)), video.info.frame_count, video.damage) == (30, 30, "")


def test_frames_after_damage_keep_their_numbers(tmp_path):
    path = videos.write(tmp_path / "a.mov", videos.numbered(30), "png", "rgb24")
    with av.open(path) as container:
        lost = list(container.demux())[10]
    contents = bytearray(path.read_bytes())
    contents[lost.pos : lost.pos + lost.size] = bytes(lost.size)
    path.write_bytes(contents)
    video = Video(path)
    assert [(f.number, videos.number_of(f.picture)) for f in video] == [
        (n, n) for n in range(30) if n != 10
    ]
    assert "some of its frames" in video.damage


def test_interlaced_video_is_read_frame_by_frame(tmp_path):
    path = videos.write(
        tmp_path / "a.mp4", videos.numbered(9), options={"flags": "+ildct+ilme", "crf": "8"}
    )
    assert [videos.number_of(frame.picture) for frame in Video(path)] == list(range(9))


@pytest.mark.parametrize("stalls", [False, True])
def test_a_live_source_drops_stale_frames_and_ends(
    tmp_path, scene, model, monkeypatch, recwarn, stalls
):
    monkeypatch.setattr(reader, "_NETWORK_TIMEOUT", 1.0)
    contents = videos.write(
        tmp_path / "a.mkv", [scene.draw(time) for time in scene.times]
    ).read_bytes()
    finished = threading.Event()

    def serve():
        with server.accept()[0] as connection:
            connection.sendall(contents[: len(contents) // (1 + stalls)])
            finished.wait(60 * stalls)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        received = 0
        for _ in limbtrack.stream(f"tcp://127.0.0.1:{server.getsockname()[1]}", model=model):
            received += 1
            time.sleep(0.2)
    finished.set()
    assert 0 < received < 50
    assert any("damaged" in str(warning.message) for warning in recwarn) == stalls


def test_photos_of_any_kind_become_upright_rgb(tmp_path):
    exif, rgb = Image.Exif(), Image.fromarray(videos.quadrants())
    exif[0x0112] = 6
    rgb.save(tmp_path / "turned.jpg", exif=exif)
    np.testing.assert_allclose(
        corners(read_image(tmp_path / "turned.jpg")), np.rot90(videos.COLOURS, -1), atol=10
    )
    rgb.convert("RGBA").save(tmp_path / "alpha.png")
    np.testing.assert_array_equal(read_image(tmp_path / "alpha.png"), videos.quadrants())
    Image.fromarray(np.full((4, 5), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(read_image(tmp_path / "deep.png"), np.full((4, 5, 3), 128))


def test_a_picture_of_floats_is_refused():
    with pytest.raises(LimbtrackError, match="float"):
        Picture(np.zeros((8, 8, 3)))
