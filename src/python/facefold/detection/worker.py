"""The networks' own process. Each request names a network and brings its picture; the answer is its output.

They come from Google's ``face_landmarker.task``, given its path, and otherwise from MediaPipe's wheel.
LiteRT runs all but the wheel's mesh, which has operators that only MediaPipe knows.
"""

import io
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import ZipFile

import numpy as np

from facefold._core.checks import Floats, Image, import_extra

# "boxes" gives each anchor's offsets, and their logits; "mesh" gives points in pixels, and one logit;
# "people", which only the wheel has, gives the chance that each pixel shows a person.
Network = Callable[[Image], list[Floats]]

_IN_TASK = {"boxes": "face_detector", "mesh": "face_landmarks_detector"}
_IN_WHEEL = {
    "boxes": "face_detection/face_detection_short_range",
    "mesh": "face_landmark/face_landmark_with_attention",
    "people": "selfie_segmentation/selfie_segmentation",
}
_MESH_GRAPH = """
input_stream: "image"
executor {{ type: "ApplicationThreadExecutor" }}
node {{ calculator: "ImageToTensorCalculator" input_stream: "IMAGE:image" output_stream: "TENSORS:in"
       options {{ [mediapipe.ImageToTensorCalculatorOptions.ext] {{
           output_tensor_width: 192 output_tensor_height: 192 output_tensor_float_range {{ max: 1 }} }} }} }}
node {{ calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:operators" }}
node {{ calculator: "InferenceCalculator" input_stream: "TENSORS:in" output_stream: "TENSORS:out"
       input_side_packet: "OP_RESOLVER:operators"
       options {{ [mediapipe.InferenceCalculatorOptions.ext] {{
           model_path: "{model}.tflite" delegate {{ xnnpack {{ num_threads: 1 }} }} }} }} }}
node {{ calculator: "SplitTensorVectorCalculator" input_stream: "out" output_stream: ["parts", "last"]
       options {{ [mediapipe.SplitVectorCalculatorOptions.ext] {{
           ranges {{ begin: 0 end: 6 }} ranges {{ begin: 6 end: 7 }} }} }} }}
node {{ calculator: "TensorsToFaceLandmarksWithAttention" input_stream: "TENSORS:parts"
       output_stream: "LANDMARKS:mesh" }}
node {{ calculator: "ImagePropertiesCalculator" input_stream: "IMAGE:image" output_stream: "SIZE:size" }}
node {{ calculator: "LandmarksToTensorCalculator" input_stream: ["NORM_LANDMARKS:mesh", "IMAGE_SIZE:size"]
       output_stream: "TENSORS:rows"
       options {{ [mediapipe.LandmarksToTensorCalculatorOptions.ext] {{ attributes: [X, Y, Z] }} }} }}
node {{ calculator: "TensorsToFloatsCalculator" input_stream: "TENSORS:rows" output_stream: "FLOATS:points" }}
node {{ calculator: "TensorsToFloatsCalculator" input_stream: "TENSORS:last" output_stream: "FLOATS:logits" }}
"""


def serve(weights: Path) -> None:
    """Answer until the input ends."""
    # The answers keep the pipe to themselves: whatever else is printed goes to standard error.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = io.BufferedReader(io.FileIO(0))
    while requests.peek(1):
        name, picture = pickle.load(requests)
        try:
            pickle.dump(_network(weights, name)(picture), answers, pickle.HIGHEST_PROTOCOL)
        except ImportError as error:
            pickle.dump(error, answers)
        answers.flush()


@cache
def _network(weights: Path, name: str) -> Network:
    if weights.is_file():
        with ZipFile(weights) as task:
            return _in_litert(name, task.read(f"{_IN_TASK[name]}.tflite"))
    if name == "mesh":
        return _mesh_in_mediapipe(weights)
    return _in_litert(name, (weights / f"{_IN_WHEEL[name]}.tflite").read_bytes())


def _in_litert(name: str, model: bytes) -> Network:
    litert = import_extra("ai_edge_litert.interpreter", "detect", "finding landmarks")
    interpreter = litert.Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()
    source, outputs = interpreter.get_input_details()[0], interpreter.get_output_details()[:2]
    black = -1 if name == "boxes" else 0

    def run(picture: Image) -> list[Floats]:
        interpreter.set_tensor(source["index"], picture[None] * np.float32((1 - black) / 255) + black)
        interpreter.invoke()
        return [interpreter.get_tensor(output["index"]).ravel() for output in outputs]

    return run


def _mesh_in_mediapipe(modules: Path) -> Network:
    # MediaPipe imports these only to draw, and they would double the time to start.
    sys.modules.update({name: ModuleType(name) for name in ("matplotlib", "matplotlib.pyplot")})
    mediapipe = import_extra("mediapipe", "detect", "finding landmarks")
    os.chdir(modules)
    graph = mediapipe.CalculatorGraph(graph_config=_MESH_GRAPH.format(model=_IN_WHEEL["mesh"]))
    packets: dict[str, Any] = {"points": None, "logits": None}
    for stream in packets:
        graph.observe_output_stream(stream, packets.__setitem__)
    graph.start_run()
    clock = count()

    def run(picture: Image) -> list[Floats]:
        image = mediapipe.packet_creator.create_image_frame(picture, image_format=mediapipe.ImageFormat.SRGB)
        graph.add_packet_to_input_stream("image", image.at(next(clock)))
        graph.wait_until_idle()
        return [np.array(mediapipe.packet_getter.get_float_list(each)) for each in packets.values()]

    return run


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
