_target_: rulelens.extractors.deepred.DeepRED
