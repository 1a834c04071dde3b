_target_: rulelens.extractors.hypinv.HypInv
max_planes: 10
max_rules: 256
