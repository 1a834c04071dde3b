_target_: rulelens.extractors.deepred.DeepRED
build_first: false
del_last: false
depth: 3
all_rows: true
max_rules: null
