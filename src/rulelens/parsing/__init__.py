"""Reading printed, edited and hand-written rules back.

`grammar` turns the text into a syntax tree without knowing the data. `meaning` turns that tree into a graph over a
schema, and `parser` counts the graph afresh. Nothing in a text is ever run.
"""
