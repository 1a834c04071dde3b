"""One adapter for each kind of model that users bring.

`dispatch` chooses among `scikit`, `pytorch`, `onnx`, `function` and `model_files`. To support another kind of model,
subclass `rulelens.networks.base.Network` in a new module here, and add it to `dispatch`. The adapters share these:

- `columns`, `categories`, `decoding` : rows in the order, spelling and container that the model takes
- `outputs`, `output_kinds` : whatever the model returns, as class probabilities
- `layer_stack`, `folding` : the model's steps, as plain dense layers
"""
