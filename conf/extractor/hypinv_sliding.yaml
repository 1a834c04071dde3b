_target_: rulelens.extractors.hypinv.HypInv
search: sliding
