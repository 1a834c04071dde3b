_target_: rulelens.extractors.hypinv.HypInv
next_point: farthest
