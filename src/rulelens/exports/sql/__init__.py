"""The rules as one SQL expression that SQLite, PostgreSQL and DuckDB all evaluate as `predict` does.

``expression`` assembles it. ``column_values`` turns a database's cells into values, and ``words`` finds words
in its texts, which takes SQL for one engine. ``decision`` applies the rules to those values, and ``syntax`` writes
names and constants.
"""
