# Every feature.
method: all
