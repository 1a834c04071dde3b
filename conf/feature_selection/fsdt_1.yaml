method: fsdt
k: 1
