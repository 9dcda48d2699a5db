# A regression that trains in a moment, for testing what all recipes share.
recipe:
  description: Fit a line
  environment: paddlespeech
  task: task:LineTask
  example_input: 1 2
  metric: {name: dev/error, goal: min}
  sample: {path: points.txt, base: half}
  bases:
    half: {description: small fixed weights, path: base}
    untrained: {description: the same but declared untrained, path: base, trained: false}
  stages:
    check: read the points
    scale: multiply them
    train: fit
    evaluate: score
    package: save
  limits:
    factor: {above: 0}

device: cpu

train:
  epochs: 4
  batch_size: 8
  lr: 0.05
  phases:
    head: {frozen: [body]}
    whole: {share: 3, rates: {body: 0.5}}

task:
  factor: 1.0
  noisy: true
  step_seconds: 0.0
  remark: ""
