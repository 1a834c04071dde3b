"""The adapter for ONNX models.

`file` opens a model, `loading` matches it to the data, and `network` answers queries through a `session`.
`graph`, `layers` and `encoders` read the model's structure.
"""
