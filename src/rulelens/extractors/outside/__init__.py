"""Methods that are not part of rulelens.

``installed`` finds those of other packages, and ``guard`` holds any outside method to its limits and checks its result.
"""
