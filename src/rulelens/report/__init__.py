"""The HTML report on a set of rules.

``page`` fills the files in ``templates``. ``shares`` computes fidelity and accuracy with their intervals,
``listing`` chooses the rules, features and words to list, and ``curve`` places fidelity against length on a chart.
"""
