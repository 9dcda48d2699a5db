recipe:
  description: Tune ERNIE to sort sentences into your classes
  environment: paddlenlp
  bases_from: ernie_ner
  task: task:ErnieClsTask
  example_input: When will my parcel arrive?
  metric: {name: dev/accuracy, goal: max, tie_break: dev/loss, also: [dev/macro_f1]}
  sample: {path: sample, base: minilm}
  stages:
    check: read every text and its label, and every tensor of the base
    train: tune the encoder and a new head
    evaluate: score each class, with a confusion matrix
    package: write a folder for PaddleNLP's from_pretrained
  limits:
    max_length: {at_least: 8}
    label_smoothing: {at_least: 0, below: 1}
    max_unknown: {at_least: 0}
    first_label: {at_least: 0}
  predict_options:
    top: how many classes to give scores for, the likeliest first; the default is 5
  predict_outputs: {label: string, scores: {"*": double}}

data:
  dev_limit: 2000

train:
  epochs: 4
  batch_size: 16
  lr: null  # by the base's width: 2e-4 at 384, 5e-5 at 768
  weight_decay: 0.01
  checkpoint_every: 200
  precision: auto
  phases:
    tune:
      # Most pieces never occur in a small data set, and their table is up to half of the model.
      frozen: [ernie.embeddings.word_embeddings]
      # The head starts from zeros, and has far to go.
      rates: {classifier: 30}

task:
  max_length: 256         # word pieces; the model reads no more of a text
  label_smoothing: 0.1
  balance_classes: false  # true makes the model take all classes as equally likely
  max_unknown: 0.3        # the share of words that the base's vocabulary may lack
  # The rest is detected. A message names the setting where the data is ambiguous.
  text_column: null       # a heading, a JSON key or a number from 1; a list of them is joined
  label_column: null
  label_list: null        # the file that names the labels, from the table's own folder; or none
  first_label: 0          # the number of the first name in that file
  combine_labels: false   # true makes one class of several labels on a text
