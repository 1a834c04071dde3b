"""The search for a network architecture with Optuna.

``tuner``         `Tuner`, which runs the search and saves its winner
``rows``          which rows the search uses, and which are held out to measure the winner
``search_space``  the translation between architectures and Optuna's parameters
``study``         opening the Optuna study, and counting its trials
``plots``         the figures that are logged with the search
"""
