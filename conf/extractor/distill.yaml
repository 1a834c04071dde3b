_target_: rulelens.extractors.distill.Distill
# auto, list, tree or score. Held-back rows choose the form for auto.
form: auto
