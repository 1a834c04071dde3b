"""Trained models behind one interface, `base.Network`, through which extractors query them.

- `base`, `problem` : the interface, and a network together with the rows on which it is to be explained
- `adapters` : the models of each library, model files, functions and saved predictions as networks
- `text` : models that read raw text
- `mlp`, `activations`, `design` : a multilayer perceptron as plain arrays, and its inputs
- `accelerator` : the same layers on a GPU
- `model_settings`, `options`, `classes` : what the user says about a model, and the labels of its classes
- `weighted_rows`, `edited_rows` : the user's rows without those of weight 0, and edits of them in the model's form
- `thresholds` : probabilities whose highest is the decision at a threshold
- `private_columns` : text and identifiers, which rules must not store
- `oracle` : queries to the model that existing rules came from
- `training`, `storage` : training a network, and saving it
"""
