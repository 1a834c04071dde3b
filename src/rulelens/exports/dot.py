"""The graph in Graphviz's DOT language."""

from rulelens.exports.picture import Picture, colour

# Graphviz reads backslash escapes and HTML entities even inside quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def to_dot(picture: Picture) -> str:
    """Return a node for each box, and an edge for each outcome."""
    lines = ["digraph rules {", '  node [shape=box, fontname="Helvetica"];', '  edge [fontname="Helvetica"];']
    for index, box in sorted(picture.boxes.items()):
        ending = "\\n" if box.yes is None else "\\l"
        # A string for each line, because Graphviz limits their length.
        label = " + ".join(f'"{line.translate(_ESCAPES)}{ending}"' for line in box.lines)
        style = "" if box.label is None else f', style="rounded,filled", fillcolor="{colour(box.label)}"'
        lines.append(f"  n{index} [label={label}{style}];")
        if box.yes is not None:
            lines.append(f'  n{index} -> n{box.yes} [label=" yes"];')
            lines.append(f'  n{index} -> n{box.no} [label=" no", style=dashed];')
    return "\n".join([*lines, "}\n"])
