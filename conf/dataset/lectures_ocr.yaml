# The slides' text in the table that `rulelens ingest` writes. A lecture's slides stay in one fold.
name: lectures_ocr
path: lectures.csv
target: label
group: lecture
columns: [ocr]
types: {ocr: ngrams}
