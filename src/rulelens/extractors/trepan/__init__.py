"""TREPAN: a tree of m-of-n tests, grown on the training rows and on queries to the network.

`extractor` holds the method itself, `m_of_n` the search for a node's test, `queries` the sampling of queries, and
`constraints` the step that makes queries meet a node's path.
"""

from rulelens.extractors.trepan.extractor import Trepan

__all__ = ["Trepan"]
