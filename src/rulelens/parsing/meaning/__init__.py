"""From a syntax tree to a graph over the columns, words and classes of a model."""
