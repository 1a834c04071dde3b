_target_: rulelens.extractors.ann_dt.AnnDT
criterion: var
