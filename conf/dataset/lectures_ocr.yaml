# The table that `rulelens ingest` writes, read by what the slides show. A lecture's slides stay in one fold.
name: lectures_ocr
path: lectures.csv
target: label
group: lecture
columns: [ocr]
types: {ocr: ocr}
