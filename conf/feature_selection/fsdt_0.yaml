method: fsdt
k: 0
