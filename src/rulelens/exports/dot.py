"""The rules as a graph in Graphviz's DOT language."""

from rulelens.exports.picture import Picture, PictureBox, class_colour

# Graphviz reads backslash escapes and HTML entities even inside quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
# In a DOT label, the mark that ends a line also says how the line is aligned.
_END_LEFT_ALIGNED = r"\l"
_END_CENTRED = r"\n"


def to_dot(picture: Picture) -> str:
    """Return a directed graph with a node for each box, and an edge for each outcome of a test."""
    lines = [
        "digraph rules {",
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    for index, box in sorted(picture.boxes.items()):
        lines.append(f"  n{index} [{_node_attributes(box)}];")
        if box.is_test:
            lines.append(f'  n{index} -> n{box.yes} [label=" yes"];')
            lines.append(f'  n{index} -> n{box.no} [label=" no", style=dashed];')
    lines.append("}")
    return "\n".join(lines) + "\n"


def _node_attributes(box: PictureBox) -> str:
    line_end = _END_LEFT_ALIGNED if box.is_test else _END_CENTRED
    # Graphviz limits the length of a string, so each line is a string of its own.
    strings = [f'"{line.translate(_ESCAPES)}{line_end}"' for line in box.lines]
    attributes = "label=" + " + ".join(strings)
    if box.class_index is not None:
        attributes += f', style="rounded,filled", fillcolor="{class_colour(box.class_index)}"'
    return attributes
