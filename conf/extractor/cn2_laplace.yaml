_target_: rulelens.extractors.cn2.CN2
quality: laplace
max_rules: null
