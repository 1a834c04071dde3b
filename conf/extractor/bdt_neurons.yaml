_target_: rulelens.extractors.bdt.BDT
form: neurons
