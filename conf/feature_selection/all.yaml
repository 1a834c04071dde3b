method: all
