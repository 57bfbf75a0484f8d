"""model.onnx behind kserve. It runs in kserve's own environment."""

from functools import wraps

import kserve
import numpy as np
import onnxruntime
import uvicorn

session = onnxruntime.InferenceSession("model.onnx")


class Model(kserve.Model):
    def predict(self, payload, headers=None):
        v1 = isinstance(payload, dict)
        batch = np.array(payload["instances"], "f") if v1 else payload.inputs[0].as_numpy()
        (scores,) = session.run(None, {session.get_inputs()[0].name: batch})
        if v1:
            return {"predictions": scores.tolist()}
        output = kserve.InferOutput("y", list(scores.shape), "FP32")
        output.set_data_from_numpy(scores, binary_data=payload.use_binary_outputs)
        return kserve.InferResponse(
            "0",
            self.name,
            [output],
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


@wraps(configure := uvicorn.Config.__init__)
def on_loopback(config, *arguments, **options):
    """kserve has no setting for its address, and would listen on all of them."""
    configure(config, *arguments, **options | {"host": "127.0.0.1"})


uvicorn.Config.__init__ = on_loopback
model = Model("m")
model.ready = True
kserve.ModelServer(enable_grpc=False).start([model])
