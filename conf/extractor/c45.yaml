_target_: rulelens.extractors.c45.C45
