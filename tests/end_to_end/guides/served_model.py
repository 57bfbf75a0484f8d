"""Servers of our own stand in for the three that the guide calls."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from PIL import Image

import saliq
from tests.support.endpoints import endpoint
from tests.support.manual import three_classes


def stock_handler(image):
    """Resize and crop as TorchServe's `image_classifier` does, and then classify."""
    scale = 256 / min(image.size)
    width, height = (int(scale * side) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    seen = image.resize((width, height), Image.Resampling.BILINEAR)
    seen = seen.crop((left, top, left + 224, top + 224))
    return three_classes(np.asarray(seen).transpose(2, 0, 1)[None] / 25)


def torchserve(batch):
    levels = (255 * batch[0].transpose(1, 2, 0)).round().astype(np.uint8)
    return stock_handler(Image.fromarray(levels))


class Azure(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.headers["Authorization"] == "Bearer secret"
        images = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input_data"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(three_classes(np.array(images)).tolist()).encode())

    def log_message(self, *_):
        pass


def prepare(reader):
    azure = reader.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Azure))
    Thread(target=azure.serve_forever, args=[0.02], daemon=True).start()
    reader.callback(azure.shutdown)
    reader.env["AZURE_ML_KEY"] = "secret"
    reader.replaced = {"/classifier": "/m"}  # The stand-ins know their model by this name.
    reader.own |= {
        "http://triton.example:8000": reader.enter_context(endpoint(three_classes)).url,
        "http://torchserve.example:8080": reader.enter_context(endpoint(torchserve)).url,
        "https://azure.example": f"http://127.0.0.1:{azure.server_port}",
    }


def check(reader):
    reader.names["azure"].close()
    for name in ("explanation", "from_torchserve", "from_azure"):
        assert reader.names[name].map.any()

    in_production = pytest.approx(stock_handler(Image.open("photo.jpg")).max(), abs=1e-6)
    assert reader.names["from_torchserve"].target.probability == in_production
    cropped_twice = saliq.explain("photo.jpg", reader.names["url"], budget=50)
    assert cropped_twice.target.probability != in_production
