"""Features, and how the cells of users' tables become their values.

``encoding``    `Schema`: the list of features, which encodes users' rows as a matrix
``feature``     `Feature`: one column of that matrix
``inference``   learning the features from training rows
``tables``      the containers in which users hold rows
``inputs``      a model's several inputs, laid side by side as one table
``matching``    which column a name means, and which category a cell means
``columns``     reading one column as numbers or category codes
``dummy_groups``, ``dummy_columns``
                finding the dummy columns that stand for one category, and reading and writing them
``numbers``     reading numbers that are written as text
``spelling``    how the training data wrote missing values and decimals
``kinds``       telling categories from free text, identifiers and measurements
``vocabulary``  turning a text column into word features
``words``       which words, phrases and n-grams one text holds
``phrases``     counting phrases in many texts at once
``common_terms``
                choosing the words and phrases that rules may test
``user_rows``   the way back, from encoded values to the user's own table
"""

from rulelens.schema.encoding import Schema
from rulelens.schema.feature import Feature
from rulelens.schema.spelling import Spelling
from rulelens.schema.tables import as_table, check_size, plain

__all__ = ["Feature", "Schema", "Spelling", "as_table", "check_size", "plain"]
