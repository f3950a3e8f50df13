"""Everything that knows ONNX: writing a graph as a file, and running a file in a runtime."""
