"""The networks' own process. Each request names a network and brings its picture; the answer is its output.

Given the path of Google's ``face_landmarker.task``, it runs that file's networks in LiteRT. Otherwise it runs
those in MediaPipe's wheel, whose mesh has operators that only MediaPipe knows.
"""

import io
import os
import pickle
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import ZipFile

import numpy as np

from facefold._core.checks import Floats, Image, import_extra

# "boxes" gives each anchor's offsets and logit; "mesh" gives points in picture widths, and one logit.
Network = Callable[[Image], tuple[Floats, Floats]]

_GRAPH = """
input_stream: "image"
executor {{ type: "ApplicationThreadExecutor" }}
node {{ calculator: "ImageToTensorCalculator" input_stream: "IMAGE:image" output_stream: "TENSORS:in"
       options {{ [mediapipe.ImageToTensorCalculatorOptions.ext] {{ output_tensor_width: {side}
           output_tensor_height: {side} output_tensor_float_range {{ min: {black} max: 1 }} }} }} }}
node {{ calculator: "TfLiteCustomOpResolverCalculator" output_side_packet: "OP_RESOLVER:operators" }}
node {{ calculator: "InferenceCalculator" input_stream: "TENSORS:in" output_stream: "TENSORS:out"
       input_side_packet: "OP_RESOLVER:operators"
       options {{ [mediapipe.InferenceCalculatorOptions.ext] {{
           model_path: "modules/{model}.tflite" delegate {{ xnnpack {{ num_threads: 1 }} }} }} }} }}
node {{ calculator: "SplitTensorVectorCalculator" input_stream: "out" output_stream: ["head", "tail"]
       options {{ [mediapipe.SplitVectorCalculatorOptions.ext] {{
           ranges {{ begin: 0 end: {last} }} ranges {{ begin: {last} end: {outputs} }} }} }} }}
node {{ calculator: "TensorsToFloatsCalculator" input_stream: "TENSORS:tail" output_stream: "FLOATS:logits" }}
node {{ calculator: "{decoder}" input_stream: "TENSORS:head" output_stream: "{tag}:values" }}
"""


def serve(task: str | None = None) -> None:
    """Answer until the input ends."""
    # The answers keep the pipe to themselves: whatever else is printed goes to standard error.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = io.BufferedReader(io.FileIO(0))
    networks = None
    while requests.peek(1):
        name, picture = pickle.load(requests)
        try:
            networks = networks or (_from_task(task) if task else _from_wheel())
            pickle.dump(networks[name](picture), answers)
        except ImportError as error:
            pickle.dump(error, answers)
        answers.flush()


def _from_task(path: str) -> dict[str, Network]:
    litert = import_extra("ai_edge_litert.interpreter", "detect", "finding landmarks")

    def load(name: str, black: float, unit: float) -> Network:
        with ZipFile(path) as task:
            interpreter = litert.Interpreter(model_content=task.read(f"{name}.tflite"), num_threads=1)
        interpreter.allocate_tensors()
        source, outputs = interpreter.get_input_details()[0], interpreter.get_output_details()

        def run(picture: Image) -> tuple[Floats, Floats]:
            interpreter.set_tensor(source["index"], picture[None] * np.float32((1 - black) / 255) + black)
            interpreter.invoke()
            values, logits = (interpreter.get_tensor(output["index"]).ravel() for output in outputs[:2])
            return values / unit, logits

        return run

    return {"boxes": load("face_detector", -1, 1), "mesh": load("face_landmarks_detector", 0, 256)}


def _from_wheel() -> dict[str, Network]:
    # MediaPipe imports these only to draw, and they would double the time to start.
    sys.modules.update({name: ModuleType(name) for name in ("matplotlib", "matplotlib.pyplot")})
    mediapipe = import_extra("mediapipe", "detect", "finding landmarks")
    os.chdir(Path(mediapipe.__path__[0]))
    read = mediapipe.packet_getter

    def read_points(packet: Any) -> list[tuple[float, float, float]]:
        return [(point.x, point.y, point.z) for point in read.get_proto(packet).landmark]

    def load(read_values: Callable[[Any], Any], outputs: int, **fields: object) -> Network:
        config = _GRAPH.format(outputs=outputs, last=outputs - 1, **fields)
        graph = mediapipe.CalculatorGraph(graph_config=config)
        packets: dict[str, Any] = {}
        for stream in ("values", "logits"):
            graph.observe_output_stream(stream, packets.__setitem__)
        graph.start_run()
        clock = count()

        def run(picture: Image) -> tuple[Floats, Floats]:
            packet = mediapipe.packet_creator.create_image_frame(
                picture, image_format=mediapipe.ImageFormat.SRGB
            )
            graph.add_packet_to_input_stream("image", packet.at(next(clock)))
            graph.wait_until_idle()
            return np.ravel(read_values(packets["values"])), np.array(read.get_float_list(packets["logits"]))

        return run

    boxes, mesh = "face_detection/face_detection_short_range", "face_landmark/face_landmark_with_attention"
    floats, points = "TensorsToFloatsCalculator", "TensorsToFaceLandmarksWithAttention"
    return {
        "boxes": load(read.get_float_list, 2, model=boxes, side=128, black=-1, decoder=floats, tag="FLOATS"),
        "mesh": load(read_points, 7, model=mesh, side=192, black=0, decoder=points, tag="LANDMARKS"),
    }


if __name__ == "__main__":
    serve(*sys.argv[1:])
