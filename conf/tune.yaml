defaults:
  - run
  - search_space: default
  - _self_

tuning:
  trials: 40
  workers: 1
  # With a length, the search is for accuracy and for the fidelity of rules of that length.
  length: null
  storage: ${oc.env:OPTUNA_STORAGE,null}
