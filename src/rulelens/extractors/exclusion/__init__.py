"""``exclude=``: columns that the model gets and the rules must not mention, handled once for all methods.

``narrowing`` shows a method the problem without them, and fills them into its queries from ``donors``.
``cost`` measures the fidelity that is given up.
"""
