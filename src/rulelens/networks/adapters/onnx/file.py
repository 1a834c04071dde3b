"""An ONNX file, which is read and handed to ONNX Runtime once, however often it is matched to new rows."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from rulelens._core.threads import thread_count
from rulelens.errors import InputError
from rulelens.networks.adapters.onnx.graph import OnnxGraph

# The level at which ONNX Runtime logs only fatal errors. It reports the others as exceptions too.
_LOG_FATAL_ONLY = 4


class OnnxFile:
    """The model in an ONNX file.

    Attributes
    ----------
    model, graph
        The file's content, and a view of its nodes.
    """

    def __init__(self, path: Path) -> None:
        unreadable = f"{path} is damaged, or not a model file of ONNX, skops, LightGBM or XGBoost"
        try:
            self.model = onnx.load(path, format="protobuf")
        except Exception as error:
            raise InputError(f"{unreadable}: {error}") from error
        self.graph = OnnxGraph(self.model.graph)
        if not self.graph.inputs or not self.model.graph.output:
            raise InputError(f"{unreadable}: it has no input or no output")
        if any(node.op_type == "TfIdfVectorizer" for node in self.graph.nodes):
            raise InputError(f"the model in {path} takes raw text; export it without its vectoriser")
        self._runtimes: dict[tuple[str, ...], Any] = {}

    def runtime(self, tensors: Sequence[str]) -> Any:
        """Return a session of ONNX Runtime that computes these tensors, which need not be declared outputs."""
        key = tuple(tensors)
        if key not in self._runtimes:
            self._runtimes[key] = self._start_runtime(tensors)
        return self._runtimes[key]

    def _start_runtime(self, tensors: Sequence[str]) -> Any:
        # The variable must be set before the import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.log_severity_level = _LOG_FATAL_ONLY

        # ONNX Runtime returns only declared outputs, so the other tensors are declared while it loads the model.
        outputs = self.model.graph.output
        declared = [value.name for value in outputs]
        outputs.extend(onnx.ValueInfoProto(name=name) for name in tensors if name not in declared)
        try:
            return onnxruntime.InferenceSession(self.model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:
            message = f"ONNX Runtime cannot load the model: {error}"
            if any(value.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE for value in self.model.graph.input):
                message += " Try exporting it with float32 inputs."
            raise InputError(message) from error
        finally:
            del outputs[len(declared) :]
