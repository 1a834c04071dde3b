"""From a file or a data set's name to the rows that a network is trained on.

`load.load` takes `DataSettings` and returns a `Dataset`. It reads files through `readers`, and named data sets from
`catalogue`. `preparation` then sets the task, makes the folds and fits each fold's features.
"""
