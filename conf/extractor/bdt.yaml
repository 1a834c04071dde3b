_target_: rulelens.extractors.bdt.BDT
