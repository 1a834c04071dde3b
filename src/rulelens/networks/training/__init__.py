"""Training the networks that experiments explain.

`trainer.train` is the entry point. The layers are in `layers`, and the loss and the optimisers in `optimisation`.
"""
