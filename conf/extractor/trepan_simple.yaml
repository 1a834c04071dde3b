_target_: rulelens.extractors.trepan.Trepan
tests: simple
