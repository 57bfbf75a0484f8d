"""Prediction servers of our own, on loopback, that can be made slow, picky or broken."""

import socket
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Lock, Thread

import numpy as np
import orjson
from PIL import Image

V2, V1 = "/v2/models/m/infer", "/v1/models/m:predict"
MLFLOW, IMAGE = "/invocations", "/predictions/m"
DROP = "close the connection without an answer"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        document = self.server.metadata.get(self.path)
        self.answer(200 if document else 404, document or {})

    def do_POST(self):
        server, start = self.server, time.monotonic()
        with server.lock:
            server.active += 1
            server.most_active = max(server.most_active, server.active)
            server.requests.append((start, self.path, self.headers))
            server.connections.add(self.client_address)
        try:
            body = self.rfile.read(int(self.headers["content-length"]))
            batch = self.images = self.decode(body)
            reply = server.fault(self) or self.predict(batch)
            time.sleep(max(0, start + server.latency - time.monotonic()))
        finally:
            with server.lock:
                server.active -= 1
        if reply == DROP:
            self.close_connection = True
        else:
            self.answer(*reply)

    def decode(self, body):
        if self.path.startswith(IMAGE):
            return np.asarray(Image.open(BytesIO(body))).transpose(2, 0, 1)[None] / np.float32(255)
        split = int(self.headers.get("inference-header-content-length", len(body)))
        request = orjson.loads(body[:split])
        if not self.path.startswith(V2):
            return np.array(request["inputs" if self.path.startswith(MLFLOW) else "instances"], "f")
        (tensor,) = request["inputs"]
        dtype = {"FP32": "f", "UINT8": "B"}[tensor["datatype"]]
        values = tensor.get("data") or np.frombuffer(body, dtype, offset=split)
        return np.reshape(values, tensor["shape"])

    def predict(self, batch):
        try:
            scores = self.server.model(batch)
        except Exception as error:
            return 400, {"error": str(error)}
        with self.server.lock:
            self.server.calls += len(batch)
        if self.path.startswith(IMAGE):
            return 200, self.server.listing(scores[0])
        if self.path.startswith(V2):
            output = {
                "name": "y",
                "datatype": "FP32",
                "shape": scores.shape,
                "data": scores.ravel(),
            }
            return 200, {"outputs": [output]}
        return 200, {"predictions": scores.tolist()}

    def answer(self, status, body, headers=()):
        if not isinstance(body, bytes):
            body = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)


def hugging_face(top=None):
    return lambda scores: [
        {"label": f"c{index}", "score": float(scores[index])} for index in np.argsort(-scores)[:top]
    ]


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def endpoint(model, *, latency=0, metadata=None, listing=None, host="127.0.0.1", tls=None):
    """Set `fault` to a function of the request that gives None, DROP or (status, body, headers)."""
    with Server((host, 0), Handler) as server:
        server.model, server.latency, server.metadata = model, latency, metadata or {}
        server.listing, server.fault = listing or hugging_face(), lambda request: None
        server.lock, server.requests, server.connections = Lock(), [], set()
        server.active = server.most_active = server.calls = 0
        server.url = f"{'https' if tls else 'http'}://{host}:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def wiretap(port):
    """A TCP relay to a loopback port. Gives its URL and each connection's bytes, each way."""
    connections = []

    def copy(source, sink, record):
        with suppress(OSError):
            while data := source.recv(2**16):
                record += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", port)) as upstream:
            for side in (client, upstream):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connections.append(pair := (bytearray(), bytearray()))
            Thread(target=copy, args=[upstream, client, pair[1]], daemon=True).start()
            copy(client, upstream, pair[0])

    def accept():
        with suppress(OSError):
            while True:
                Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", connections
