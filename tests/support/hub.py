"""A model's folder as transformers saves it, and a hub that serves it."""

import json
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import onnx

from tests.support import toys

COMMIT = "c0ffee" + "0" * 34
LABELS = ["nothing", "lamp", "other corner"]


def save_model(folder, **config):
    """The planted model, for pixels in −1..1, with its weights apart."""
    (folder / "onnx").mkdir(parents=True)
    model = onnx.load_from_string(toys.linear_onnx())
    onnx.save(model, folder / "onnx/model.onnx", save_as_external_data=True, location="model.data")
    (folder / "onnx/negated.onnx").write_bytes(toys.linear_onnx(last="Neg"))
    config |= {"architectures": ["ToyForImageClassification"], "id2label": dict(enumerate(LABELS))}
    (folder / "config.json").write_text(json.dumps(config))
    processor = {"size": 224, "image_mean": [0.5], "image_std": [0.5]}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


@contextmanager
def hub(folder, user_agents=None):
    """Serve the folder as `team/toy`, and give HF_ENDPOINT. A list collects the User-Agents."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if user_agents is not None:
                user_agents.append(self.headers["User-Agent"])
            body, file = None, folder / self.path.removeprefix(f"/team/toy/resolve/{COMMIT}/")
            if self.path.startswith("/api/models/team/toy"):
                names = [{"rfilename": str(p.relative_to(folder))} for p in folder.rglob("*.*")]
                body = json.dumps({"id": "team/toy", "sha": COMMIT, "siblings": names}).encode()
            elif file.is_relative_to(folder) and file.is_file():
                body = file.read_bytes()
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", len(body or b""))
            self.send_header("ETag", f'"{sha256(body or b"").hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
