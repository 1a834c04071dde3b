_target_: rulelens.extractors.cn2.CN2
