# The table that `rulelens ingest` writes, read by what was said. A lecture's slides stay in one fold.
name: lectures
path: lectures.csv
target: label
group: lecture
columns: [audio]
types: {audio: audio}
text: {language: czech}
