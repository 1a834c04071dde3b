"""The adapter for ONNX models.

`loading` opens a file and matches it to the data, and `network` answers queries through a `session` of ONNX Runtime.
`graph`, `layers` and `encoders` read the model's structure.
"""
