method: fsen
k: 1000
