_target_: rulelens.extractors.deepred.DeepRED
build_first: false
del_last: false
depth: 3
min_rows: null
max_rules: null
