_target_: rulelens.extractors.hypinv.HypInv
max_planes: 10
target_fidelity: 0.95
next_point: worst_leaf
shift_planes: false
reduction_cost: null
max_rules: null
max_terms: null
