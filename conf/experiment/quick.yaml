# @package _global_
# Every method on every built-in data set at the same two lengths, then the analysis.
# For finer curves, give more lengths, as in extractor.max_length=4,8,16,32.
folds: 3
consistency_seeds: 0
final_fit: false
analyse:
  measures: [val_fidelity, val_accuracy, length, rule_count, extract_seconds]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: digits,breast_cancer,iris,wine,tic_tac_toe,monks1,monks2,monks3,xor
      extractor: distill,cart,ann_dt,deepred,eclaire,hypinv,trepan,bdt,c45,cn2
      extractor.max_length: 8,24
