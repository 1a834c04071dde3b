"""The contract suite for extraction methods: `check_extractor` runs it on a method of your own.

``checks`` has a function for each promise, which the tests of the built-in methods call too. ``samples`` has the small
networks that they run on.
"""

from rulelens.testing.suite import check_extractor

__all__ = ["check_extractor"]
