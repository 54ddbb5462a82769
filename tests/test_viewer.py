import http.client
import shutil
import threading

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import limbtrack
from limbtrack import LimbtrackError
from limbtrack.formats.labels import read_labels
from limbtrack.viewer.editing import Editor
from limbtrack.viewer.server import Viewer


@pytest.fixture
def viewer(scene, clip, tmp_path):
    truth = scene.truth()
    truth.sources[truth.scores.mean(axis=1) < 0.5] = limbtrack.Source.FILLED
    truth.save(tmp_path / "walk.parquet")
    with Viewer(truth, tmp_path / "walk.parquet", clip, None) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def status(viewer, method, path, **headers):
    connection = http.client.HTTPConnection(*viewer.server_address)
    connection.request(method, path, b"{}" if method == "POST" else None, headers)
    return connection.getresponse().status


def test_only_its_own_page_is_answered(viewer):
    root = f"/{viewer.secret}/"
    assert viewer.server_address[0] == "127.0.0.1"
    assert status(viewer, "GET", root + "state") == 200
    assert status(viewer, "GET", "/guess/state") == 403
    assert status(viewer, "GET", root + "state", Host="site.example") == 403
    assert status(viewer, "POST", root + "save", Origin="http://site.example") == 403
    assert [
        status(viewer, "GET", root + path) for path in ("server.py", "../walk.parquet", "frame/150")
    ] == [404] * 3
    assert not viewer.output.exists()


def test_a_merge_never_loses_a_measurement(scene):
    editor = Editor(truth := scene.truth())
    with pytest.raises(LimbtrackError, match="both are seen in frame 0"):
        editor.merge(0, 1)
    editor.split(1, 60)
    assert editor.tracks.track(3).frames[0] == 60
    editor.merge(1, 3)
    np.testing.assert_array_equal(editor.tracks.to_numpy(), truth.to_numpy())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_proofreading_in_a_browser(viewer, scene, tmp_path):
    original, problems = (tmp_path / "walk.parquet").read_bytes(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith(viewer.url) or problems.append(request.url),
        )
        page.goto(viewer.url)
        canvas, lanes = page.locator("canvas"), page.locator(".lane")
        expect(canvas).to_have_attribute("data-frame", "0")
        page.locator("#joins button").first.click()
        expect(canvas).to_have_attribute("data-frame", str(viewer.state()["joins"][0]["frame"]))
        page.fill("#frame", "19")
        page.locator("#frame").blur()
        page.keyboard.press("ArrowRight")
        expect(canvas).to_have_attribute("data-frame", "20")

        area, wrist = canvas.bounding_box(), scene.poses(0.8).joint("right_wrist")[0]
        zoom = min(area["width"] / 640, area["height"] / 360)
        x, y = (wrist + 0.5 - [320, 180]) * zoom + [
            area["x"] + area["width"] / 2,
            area["y"] + area["height"] / 2,
        ]
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 30 * zoom, y - 10 * zoom)
        page.mouse.up()
        expect(page.locator("#undo")).to_be_enabled()
        page.fill("#name", "<img src=x onerror=alert(1)>")
        page.keyboard.press("Enter")
        expect(lanes.first).to_have_text("<img src=x onerror=alert(1)>")
        page.select_option("#track", "2")
        for button, count in (("#split", 4), ("#delete", 3), ("#undo", 4), ("#undo", 3)):
            page.click(button)
            expect(lanes).to_have_count(count)
        page.select_option("#track", "1")
        page.select_option("#other", "2")
        page.click("#merge")
        expect(page.locator("#message")).to_contain_text("both are seen")
        page.click("#swap")
        expect(page.locator("#message")).to_be_empty()
        for button, message in (("#save", "Saved"), ("#export", "Labels")):
            page.click(button)
            expect(page.locator("#message")).to_contain_text(message)
        page.screenshot(path=tmp_path / "viewer.png")
    assert not problems
    assert (tmp_path / "walk.parquet").read_bytes() == original
    saved = limbtrack.load(tmp_path / "walk.corrected.parquet")
    np.testing.assert_allclose(
        saved.at(20).joint("right_wrist")[0], wrist + np.array([30, -10]), atol=1
    )
    np.testing.assert_array_equal(saved.at(30).boxes, scene.poses(1.2).boxes[[0, 2, 1]])
    assert saved.video.names == {0: "<img src=x onerror=alert(1)>"}
    (image,) = read_labels(viewer.labels_folder).images
    np.testing.assert_allclose(image.keypoints, saved.at(20).keypoints, atol=0.01)
