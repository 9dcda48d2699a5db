# The root config. Later entries win: a recipe changes these defaults, and a preset changes both.
defaults:
  - oarlock_schema  # the types, from oarlock/protocol/config.py
  - _self_
  - oarlock_recipe  # the recipe.yaml that recipe=NAME chose
  - train: null     # a preset, such as train=smoke

data:
  path: null       # a file or folder; null means the recipe's sample
  dev: null        # null holds out a part of data.path
  test: null
  encoding: null   # of the text files, such as gb18030; null means UTF-8, or else a guess
  on_bad: stop     # or skip: set bad records aside, and list them
  dev_share: 0.1   # the part to hold out
  dev_limit: null  # the most examples to hold out
  split_seed: 0    # decides which

model:
  base: null  # a name from the recipe, a path, or an earlier run

train:
  epochs: 3               # in total, shared among the phases
  max_steps: null         # likewise, and wins over epochs
  batch_size: 16          # null asks the recipe
  micro_batch_size: null  # smaller than batch_size to accumulate gradients
  lr: 0.0001              # a phase's and a layer's rates are multiples of this; null asks the recipe
  weight_decay: 0.0
  clip_norm: 1.0          # null turns clipping off
  eval_every: null        # steps; null means each epoch
  patience: null          # evaluations without a new best that end a phase; null never does
  checkpoint_every: 100   # steps
  precision: float32      # or bfloat16, or float16 on a GPU; auto takes bfloat16 on a CPU that has it
  phases: {}

guards:
  enabled: true       # false stops at the first NaN, and recovers from nothing
  hang_seconds: null  # without progress; null adapts to the step time, from 300 up
  max_restarts: 2     # after a hang, or the death of one of several ranks
  max_skips: 20       # batches that became NaN or infinite
  max_rollbacks: 3    # each lowers the learning rate

task: {}  # the recipe's own settings

seed: 0
device: auto

compute:
  threads: null     # null uses all cores
  mkl_kernel: auto  # or default, avx2, avx512
  variant: null     # of the environment: a name or a folder; null follows the device
  deterministic: false  # on a GPU, use only operators that repeat their bits
  fast_operators: true  # on a CPU; false runs Paddle's own dropout, attention and the like

ranks:  # processes that share each batch
  per_node: 1        # on a GPU, one for each card
  nodes: 1           # the others come with `oarlock join ADDRESS`
  address: null      # HOST:PORT at which they reach this machine
  wait_seconds: 600  # for them to join

tracking:
  experiment: ${recipe.name}
  store_data: false     # true keeps a copy of the data with the run, and in MLflow
  system_metrics: true  # processor, memory and disk, every ten seconds
  wait_seconds: null    # for a slow server, once the run is done; null is 30, and 1 for each MB
  log_model: true       # as a pyfunc model, which holds a second copy of the weights
  register: null        # NAME or NAME@ALIAS in the Model Registry

run:
  name: null
  keep_checkpoints: false  # true keeps them after the run has finished
  example: null  # the input in suggested commands and in the logged model; null takes a held-out one

output: null  # a new or empty folder that gets a copy of the model
