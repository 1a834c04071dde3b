"""Training the networks that experiments explain.

`trainer.train` is the entry point. The layers are in `layers`, the losses in `goals`, and the optimisers in
`optimisation`.
"""
