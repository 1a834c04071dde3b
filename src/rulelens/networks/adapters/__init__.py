"""One adapter for each kind of model that users bring.

`dispatch` chooses among `scikit` (any `estimator`), `pytorch`, `keras_models`, `onnx`, `function` and
`saved_predictions`. Before that, `model_files`, `skops_files`, `boosters` and `mlflow_models` turn a file, a booster or
a URI into one of those. A model that is a network already goes to `rereading`.
To support another kind of model, subclass `function.Predictor` or
`rulelens.networks.base.Network` in a new module here, and add it to `dispatch`. The adapters share these:

- `libraries` : telling which library a model is from
- `columns`, `categories`, `decoding`, `number_rows` : rows in the order, spelling and container that the model takes
- `calling` : passing the model those rows, and reporting its failures
- `answers`, `labels`, `readers` : where the model's answer holds its scores, and how they are to be read
- `output_kinds`, `class_reader`, `number_reader` : those scores as the probabilities of a decision, or as one number
- `layer_stack`, `folding` : the model's steps, as plain dense layers
"""
