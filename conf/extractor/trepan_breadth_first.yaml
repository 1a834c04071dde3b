_target_: rulelens.extractors.trepan.Trepan
order: breadth_first
prune: false
