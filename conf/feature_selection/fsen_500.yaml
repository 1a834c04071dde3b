method: fsen
k: 500
