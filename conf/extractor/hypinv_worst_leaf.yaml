_target_: rulelens.extractors.hypinv.HypInv
next_point: worst_leaf
