_target_: rulelens.extractors.trepan.Trepan
tests: one_of_n
