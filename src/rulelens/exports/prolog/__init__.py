"""The rules as a program for SWI-Prolog.

``program`` assembles it. ``clauses`` writes the rules, ``columns`` describes the cells that they read, and ``syntax``
writes constants and variables. The predicates that are the same for all rules are in ``templates/``.
"""
