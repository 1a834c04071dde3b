"""The search for a network architecture with Optuna.

``tuner``         `Tuner`, which runs the search and saves what it found
``rows``          which rows the search uses, and which are held out to measure the winner
``scorer``        training and measuring an architecture on those rows
``measures``      a network's accuracy, and the fidelity of its rules
``front``         the result of a search for both
``search_space``  the translation between architectures and Optuna's parameters
``study``         opening the Optuna study, and counting its trials
``plots``         the figures that are logged with the search
"""
