"""From recorded lectures to a table with the text and the speech of each slide."""
