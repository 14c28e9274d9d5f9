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

# "boxes" gives each anchor's offsets, and their logits; "mesh" gives points in picture widths, and one logit;
# "people", which only the wheel has, gives the chance that each pixel shows a person.
Network = Callable[[Image], list[Floats]]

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
"""
_VALUES_AND_LOGITS = """
node {{ calculator: "SplitTensorVectorCalculator" input_stream: "out" output_stream: ["head", "tail"]
       options {{ [mediapipe.SplitVectorCalculatorOptions.ext] {{
           ranges {{ begin: 0 end: {last} }} ranges {{ begin: {last} end: {outputs} }} }} }} }}
node {{ calculator: "TensorsToFloatsCalculator" input_stream: "TENSORS:tail" output_stream: "FLOATS:logits" }}
node {{ calculator: "{decoder}" input_stream: "TENSORS:head" output_stream: "{tag}:values" }}
"""
_MASK = """
node { calculator: "TensorsToSegmentationCalculator" input_stream: "TENSORS:out" output_stream: "MASK:mask" }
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

        def run(picture: Image) -> list[Floats]:
            interpreter.set_tensor(source["index"], picture[None] * np.float32((1 - black) / 255) + black)
            interpreter.invoke()
            values, logits = (interpreter.get_tensor(output["index"]).ravel() for output in outputs[:2])
            return [values / unit, logits]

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

    def read_mask(packet: Any) -> Any:
        return read.get_image(packet).numpy_view().copy()

    def load(model: str, side: int, black: int, ending: str, **readers: Callable[[Any], Any]) -> Network:
        config = _GRAPH.format(model=model, side=side, black=black) + ending
        graph = mediapipe.CalculatorGraph(graph_config=config)
        packets: dict[str, Any] = {}
        for stream in readers:
            graph.observe_output_stream(stream, packets.__setitem__)
        graph.start_run()
        clock = count()

        def run(picture: Image) -> list[Floats]:
            packet = mediapipe.packet_creator.create_image_frame(
                picture, image_format=mediapipe.ImageFormat.SRGB
            )
            graph.add_packet_to_input_stream("image", packet.at(next(clock)))
            graph.wait_until_idle()
            return [np.ravel(reader(packets[stream])) for stream, reader in readers.items()]

        return run

    boxes, mesh = "face_detection/face_detection_short_range", "face_landmark/face_landmark_with_attention"
    as_floats = _VALUES_AND_LOGITS.format(
        last=1, outputs=2, decoder="TensorsToFloatsCalculator", tag="FLOATS"
    )
    as_points = _VALUES_AND_LOGITS.format(
        last=6, outputs=7, decoder="TensorsToFaceLandmarksWithAttention", tag="LANDMARKS"
    )
    return {
        "boxes": load(boxes, 128, -1, as_floats, values=read.get_float_list, logits=read.get_float_list),
        "mesh": load(mesh, 192, 0, as_points, values=read_points, logits=read.get_float_list),
        "people": load("selfie_segmentation/selfie_segmentation", 256, 0, _MASK, mask=read_mask),
    }


if __name__ == "__main__":
    serve(*sys.argv[1:])
