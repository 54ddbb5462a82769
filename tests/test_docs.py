"""Runs the manual's `sh` and `python` blocks. Those marked `console` need more than a test has."""

import re
import shlex
import shutil
from pathlib import Path

import creatures
import pytest
import videos

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "recipes/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, run, scene, short_clip, tmp_path):
    (tmp_path / "clips/walk").mkdir(parents=True)
    for name in ("run.mp4", "clips/walk/01.mp4"):
        shutil.copy(short_clip, name)
    for name in ("det.txt", "gt.txt"):
        scene.truth().save(name)
    pictures, joints = creatures.draw(10)
    creatures.dlc(tmp_path / "dlc-project", pictures, joints)
    videos.write(tmp_path / "arena.mp4", pictures)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
            continue
        for line in code.replace("--minutes 15", "--minutes 0.01").splitlines():
            outcome = run(*shlex.split(line)[1:])
            assert outcome.status == 0, (line, outcome.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        text = (page.parent / file if file else page).read_text("utf-8", errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-")
            for h in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings, (file, anchor)
