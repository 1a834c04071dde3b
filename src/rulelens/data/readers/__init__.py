"""Reading users' files into tables.

A file is read in two steps. `formats.read_table` gives an Arrow table whose cells are still as the file wrote them.
`columns.read_column` then decides whether a column holds numbers, categories or text, and converts it.

To add a file format, write a module with a function that returns such a table, list the format in
`format_list`, and call the function in `formats`.
"""
