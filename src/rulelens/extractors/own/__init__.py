"""The small interface for a method of your own, which works with tables and column names.

``method`` has the base class, and ``building`` what its rules are made of. ``tables`` and ``network`` turn a problem
into what the method gets, and ``translation`` turns what it returns into a graph.
"""
