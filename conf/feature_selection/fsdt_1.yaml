# The features that a fully grown decision tree uses at least twice.
method: fsdt
k: 1
