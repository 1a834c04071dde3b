# The features that a fully grown decision tree uses.
method: fsdt
k: 0
