_target_: rulelens.extractors.distill.Distill
