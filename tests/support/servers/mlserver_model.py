"""model.onnx behind MLServer. It runs in MLServer's own environment."""

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse

session = onnxruntime.InferenceSession("model.onnx")


class Model(MLModel):
    async def predict(self, payload):
        batch = NumpyCodec.decode_input(payload.inputs[0])
        (scores,) = session.run(None, {session.get_inputs()[0].name: batch})
        output = NumpyCodec.encode_output("y", scores)
        return InferenceResponse(model_name=self.name, outputs=[output])
