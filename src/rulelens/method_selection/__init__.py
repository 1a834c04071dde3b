"""Choosing the extraction method that suits a model and its data.

``selector``    `select`, which sets rows aside, runs the race, and fits and scores its winner
``candidates``  the extractors that enter the race
``race``        fitting them fold by fold, and dropping those that fall behind
``losses``      what counts against a candidate on each row, for classes and for a number
``result``      `Selection`, which `select` returns
"""
