_target_: rulelens.extractors.c45.C45
max_rules: null
