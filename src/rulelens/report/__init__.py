"""The HTML report on a set of rules.

``page`` fills the files in ``templates``. The first page has the ``summary``, the ``listing`` of the rules and the
``facts``. On the ``measured_rows``, ``measurement`` gives fidelity and accuracy as ``shares`` with intervals.
``drivers`` chooses the features and words to rank, and ``curve`` places fidelity against length on a chart. ``paths``
follows rules through their graph. Rules that give a number have a ``number_measurement`` and a ``number_summary``, and
``grid_chart`` plots them against the model.
"""
