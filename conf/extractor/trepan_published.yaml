_target_: rulelens.extractors.trepan.Trepan
max_terms: null
epsilon: 0.05
prune: false
