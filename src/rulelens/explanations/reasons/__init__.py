"""The reasons for a model's own decisions, each checked on the model.

``table``       `reasons`, which ranks the checks and returns a row for each row
``examiner``    asking the model about edits of many rows
``candidates``  which values of each row are checked
``contrasts``   what a value is compared with
``single``      checks that change one value
``joint``       checks that change several, for rows on which no single change tells
``amounts``     checks on a model that gives a number
``sentences``   a check in words
"""

from rulelens.explanations.reasons.table import reasons

__all__ = ["reasons"]
