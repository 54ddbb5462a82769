"""The page's server. It listens on loopback, and answers only under a secret path."""

import json
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs
from limbtrack.core.poses import Source
from limbtrack.core.tracks import Tracks
from limbtrack.formats import joints, output_format
from limbtrack.formats.checks import identified
from limbtrack.formats.labels import coco
from limbtrack.video.images import encode_jpeg
from limbtrack.video.seeking import FrameSeeker
from limbtrack.viewer import summary
from limbtrack.viewer.editing import Editor

_ASSETS = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
_EDITS = ("undo", "swap", "merge", "split", "delete", "rename", "move")
_MAX_REQUEST = 2**16
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"


class Viewer(ThreadingHTTPServer):
    def __init__(
        self, tracks: Tracks, source: Path, video: Path, output: Path | None, port: int = 0
    ) -> None:
        self.output = output or _unused(source.with_name(f"{source.stem}.corrected.parquet"))
        output_format(self.output, None)
        check_outputs([self.output], [source, video])
        self.labels_folder = _unused(self.output.with_suffix(".labels"))
        self.editor, self.frames = Editor(identified(tracks)), FrameSeeker(video)
        self.title, self.secret, self.lock = video.name, secrets.token_urlsafe(16), threading.Lock()
        super().__init__(("127.0.0.1", port), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/{self.secret}/"

    def state(self) -> dict[str, Any]:
        editor, tracks = self.editor, self.editor.tracks
        return {
            "title": self.title, "frames": len(self.frames), "fps": self.frames.video.fps,
            "joints": tracks.skeleton.joints, "edges": tracks.skeleton.edge_indices.tolist(),
            "tracks": summary.timeline(tracks), "joins": summary.doubtful_joins(tracks),
            "canUndo": bool(editor.history), "unsaved": tracks is not editor.saved,
        }  # fmt: skip

    def poses(self, frame: int) -> list[dict[str, Any]]:
        here = self.editor.tracks.at(frame)
        return [
            {
                "id": int(track),
                "filled": bool(source == Source.FILLED),
                "box": box.tolist(),
                "joints": points.tolist(),
            }
            for track, source, box, points in zip(
                here.track_ids,
                here.sources,
                np.nan_to_num(here.boxes),
                joints.triples(here, 0),
                strict=True,
            )
        ]

    def act(self, action: str, arguments: dict[str, Any]) -> str:
        """Do what the page asks, and return what to tell the user."""
        editor = self.editor
        if action == "save":
            editor.tracks.save(self.output)
            editor.saved = editor.tracks
            return f"Saved {self.output}"
        if action == "export":
            if not editor.corrected_frames:
                raise LimbtrackError("no joint has been moved yet")
            pictures = ((frame, self.frames[frame].to_numpy()) for frame in editor.corrected_frames)
            labels = coco.write(editor.tracks, pictures, self.labels_folder)
            return f"Labels for limbtrack train are in {labels}"
        if action not in _EDITS:
            raise LimbtrackError(f"no action is called {action!r}")
        getattr(editor, action)(**arguments)
        return ""


def _unused(path: Path) -> Path:
    """An earlier visit's corrections are never overwritten."""
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in range(1, 10**6))
    return next(name for name in names if not name.exists())


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 30

    def do_GET(self) -> None:
        if (route := self._route()) is None:
            return
        kind, _, number = route.partition("/")
        viewer = self.server
        with viewer.lock:
            known = (
                number.isascii()
                and number.isdigit()
                and len(number) < 12
                and int(number) < len(viewer.frames)
            )
            if route in _ASSETS:
                name, media = _ASSETS[route]
                self._send(Path(__file__).with_name(name).read_bytes(), f"{media}; charset=utf-8")
            elif route == "state":
                self._send_json(viewer.state())
            elif kind == "poses" and known:
                self._send_json(viewer.poses(int(number)))
            elif kind == "frame" and known:
                try:
                    self._send(encode_jpeg(viewer.frames[int(number)].to_numpy(), 88), "image/jpeg")
                except LimbtrackError as error:
                    self._send_json({"message": str(error)}, HTTPStatus.NOT_FOUND)
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if (action := self._route()) is None:
            return
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= _MAX_REQUEST:
                raise LimbtrackError("the request is too large")
            arguments = json.loads(self.rfile.read(length))
            with self.server.lock:
                message = self.server.act(action, arguments)
                self._send_json({"message": message, "state": self.server.state()})
        except (LimbtrackError, OSError, TypeError, ValueError, IndexError) as error:
            self._send_json({"message": str(error)}, HTTPStatus.BAD_REQUEST)

    def _route(self) -> str | None:
        """The path under the secret. Other sites, and other names for this host, are refused."""
        host, (secret, _, route) = self.server.host, self.path[1:].partition("/")
        ours = (
            self.headers.get("Host") == host
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        )
        if ours and secrets.compare_digest(secret.encode(), self.server.secret.encode()):
            return route
        self.send_error(HTTPStatus.FORBIDDEN)
        return None

    def _send_json(self, value: Any, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(value).encode(), "application/json", status)

    def _send(self, body: bytes, media: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        headers = {
            "Content-Type": media, "Content-Length": str(len(body)), "Cache-Control": "no-store",
            "Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff",
        }  # fmt: skip
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for the user's own messages."""
