"""Trained models behind one interface, `base.Network`, through which extractors query them.

- `base`, `problem` : the interface, and a network together with the rows on which it is to be explained
- `adapters` : the models of each library, model files, functions and saved predictions as networks
- `mlp`, `activations`, `design` : a multilayer perceptron as plain arrays, and its inputs
- `accelerator` : the same layers on a GPU
- `options`, `classes` : what the user says about a model, and the labels of its classes
- `thresholds` : probabilities whose highest is the decision at a threshold
- `private_columns` : text and identifiers, which rules must not store
- `oracle` : queries to the model that existing rules came from
- `training`, `storage` : training a network, and saving it
"""
