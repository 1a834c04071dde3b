"""From recorded lectures to a table with the text and the speech of each slide.

- `sources` finds the lectures in a folder, and `ingest` turns each into rows.
- Slides come from a video (`recording`, `grid`, `motion`, `slides`) or from a PDF or pictures (`deck`, `times`).
  `ocr` reads their text.
- Spoken words come from Whisper (`speech`) or from a subtitle file (`subtitles`).
- `programs` runs ffmpeg, Tesseract and Poppler, and names those that are missing.
"""
