# @package _global_
# The paper's study with distill beside its methods, on 20 newsgroups or on the text file that --data names.
# See docs/paper.md.
defaults:
  - override /dataset: 20newsgroups

folds: 10
consistency_seeds: 0
final_fit: false
tracking:
  experiment: paper
# The search tries the paper's five architectures first. Half of the rows choose, and the other half score.
tune:
  trials: 10
  holdout: 2
analyse:
  blocks: fold
  by: [dataset.binary]
  measures: [val_fidelity, fidelity, val_accuracy, rule_count, index_count, rule_len, rule_index, term_count]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset.binary: true,false
      dataset.text.preset: audio,ocr
      feature_selection: all,fsen_500,fsen_1000,fsdt_0,fsdt_1
      extractor: "distill,ann_dt,ann_dt_fidgain,ann_dt_var,ann_dt_absvar_var,\
        deepred_build_first,deepred_del_last,hypinv_published,hypinv_10,hypinv_30"
