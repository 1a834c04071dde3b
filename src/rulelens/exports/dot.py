"""The rules as a graph in Graphviz's DOT language."""

from rulelens.exports.picture import Picture, PictureBox, ScorePicture, class_colour

# Graphviz reads backslash escapes and HTML entities even inside quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
# In a DOT label, the mark that ends a line also says how the line is aligned.
_END_LEFT_ALIGNED = r"\l"
_END_CENTRED = r"\n"
_CARDS_IN_A_ROW = 4


def to_dot(picture: Picture | ScorePicture) -> str:
    """Return a directed graph with a node for each box, and an edge for each outcome of a test."""
    if isinstance(picture, ScorePicture):
        return _cards(picture)
    lines = [
        "digraph rules {",
        '  node [shape=box, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    if picture.caption:
        lines.append(_caption(picture.caption))
    for index, box in sorted(picture.boxes.items()):
        lines.append(f"  n{index} [{_node_attributes(box, is_left_aligned=box.is_test)}];")
        if box.is_test:
            lines.append(f'  n{index} -> n{box.yes} [label=" yes"];')
            lines.append(f'  n{index} -> n{box.no} [label=" no", style=dashed];')
    lines.append("}")
    return "\n".join(lines) + "\n"


def _cards(picture: ScorePicture) -> str:
    """Return a graph without edges, which Graphviz packs into rows. A monospaced font keeps the points aligned."""
    lines = [
        "digraph rules {",
        _caption(picture.caption),
        f'  graph [pack=16, packmode="array_it{_CARDS_IN_A_ROW}"];',
        '  node [shape=box, fontname="Courier"];',
    ]
    for index, card in enumerate(picture.cards):
        # Graphviz drops an ordinary space at the start of a line.
        unbreakable = card._replace(lines=[line.replace(" ", "\N{NO-BREAK SPACE}") for line in card.lines])
        lines.append(f"  n{index} [{_node_attributes(unbreakable, is_left_aligned=True)}];")
    lines.append("}")
    return "\n".join(lines) + "\n"


def _caption(lines: list[str]) -> str:
    return f'  graph [{_label(lines, _END_LEFT_ALIGNED)}, labelloc=t, labeljust=l, fontname="Helvetica"];'


def _label(lines: list[str], line_end: str) -> str:
    # Graphviz limits the length of a string, so each line is a string of its own.
    strings = [f'"{line.translate(_ESCAPES)}{line_end}"' for line in lines]
    return "label=" + " + ".join(strings)


def _node_attributes(box: PictureBox, is_left_aligned: bool) -> str:
    attributes = _label(box.lines, _END_LEFT_ALIGNED if is_left_aligned else _END_CENTRED)
    if box.class_index is not None:
        attributes += f', style="rounded,filled", fillcolor="{class_colour(box.class_index)}"'
    return attributes
