# The 500 features whose best single split lowers the entropy of the labels most.
method: fsen
k: 500
