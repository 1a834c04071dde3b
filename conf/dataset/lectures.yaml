# The speech in the table that `rulelens ingest` writes. A lecture's slides stay in one fold.
name: lectures
path: lectures.csv
target: label
group: lecture
columns: [audio]
types: {audio: stems}
text: {language: czech}
