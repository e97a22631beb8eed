"""The fitted models as ONNX graphs, each with a description of its inputs and outputs."""
