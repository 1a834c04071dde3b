_target_: rulelens.extractors.deepred.DeepRED
build_first: true
del_last: false
first_depth: 5
depth: 3
all_rows: true
max_rules: null
