"""The ONNX target: schedule a graph, write it as a file, and run that."""
