_target_: rulelens.extractors.hypinv.HypInv
max_planes: 30
max_rules: 256
