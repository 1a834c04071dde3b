_target_: rulelens.extractors.eclaire.Eclaire
