_target_: rulelens.extractors.cn2.CN2
quality: entropy
max_rules: null
