"""Training the networks that experiments explain.

`trainer.train` is the entry point. The layers are in `layers`, the losses in `goals`, and the optimisers in
`optimisation`. All are written once, for NumPy arrays on the CPU and for torch tensors on any other `device`. Networks
this small learn sooner in NumPy than torch can be imported, so the gradients are worked out by hand.
"""
