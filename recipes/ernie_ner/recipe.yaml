recipe:
  description: Tune ERNIE to find entities in your text
  environment: paddlenlp
  task: task:ErnieNerTask
  example_input: Send two bowls of pea soup to Krakow on Tuesday.
  metric: {name: dev/f1, goal: max, tie_break: dev/loss}
  sample: {path: sample, base: minilm}
  stages:
    check: read every sentence, and every tensor of the base
    tokenize: cut the tokens into word pieces, keeping their tags
    train: tune the encoder and a new head
    evaluate: score whole entities, overall and by type
    package: write a folder for PaddleNLP's from_pretrained
  limits:
    max_length: {at_least: 8}
    overlap: {at_least: 0}
    outside_weight: {above: 0}
    format: {choices: [auto, conll, conllu, paddlenlp, tokens, spans, doccano, label_studio, brat, inline]}
    tag_style: {choices: [auto, prefix, suffix, type, role]}
    offsets: {choices: [auto, characters, utf16, crlf, utf16_crlf]}
    span_end: {choices: [auto, exclusive, inclusive]}
    position_digits: {choices: [auto, keep]}
    overlaps: {choices: [error, outermost]}
    unannotated: {choices: [auto, keep, skip]}
    max_unknown: {at_least: 0}
  predict_options:
    threshold: keep only the entities whose score is at least this, from 0 to 1; the model has a default
  predict_outputs:
    entities: [{start: long, end: long, label: string, text: string, score: double}]
  default_base: {zh: ernie-3.0-medium-zh, en: ernie-2.0-base-en}
  huggingface:
    - config.json | model_config.json
    - vocab.txt
    - tokenizer_config.json?
    - model.safetensors | model_state.pdparams | model.safetensors.index.json | model_state.pdparams.index.json
  bases:
    minilm:
      description: all-MiniLM-L6-v2, a small English BERT; these weights are not ERNIE's
      language: en
      huggingface: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    bert-base-chinese:
      description: Google's Chinese BERT, 12 layers of 768; these weights are not ERNIE's
      language: zh
      huggingface: google-bert/bert-base-chinese@8f23c25b06e129b6c986331a13d8d025a92cf0ea
    ernie-3.0-medium-zh:
      description: official, Chinese, 6 layers of 768
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_medium_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_medium_zh_vocab.txt
    ernie-3.0-xbase-zh:
      description: official, Chinese, 20 layers of 1024
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_xbase_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_xbase_zh_vocab.txt
    ernie-3.0-base-zh:
      description: official, Chinese, 12 layers of 768
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_base_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_base_zh_vocab.txt
    ernie-3.0-mini-zh:
      description: official, Chinese, 6 layers of 384
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_mini_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_mini_zh_vocab.txt
    ernie-3.0-micro-zh:
      description: official, Chinese, 4 layers of 384
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_micro_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_micro_zh_vocab.txt
    ernie-3.0-nano-zh:
      description: official, Chinese, 4 layers of 312
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_nano_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_nano_zh_vocab.txt
    ernie-2.0-base-en:
      description: official, English, 12 layers of 768
      language: en
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_v2_base/ernie_v2_eng_base.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_v2_base/vocab.txt
    ernie-2.0-large-en:
      description: official, English, 24 layers of 1024
      language: en
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_v2_large/ernie_v2_eng_large.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_v2_large/vocab.txt
    ernie-2.0-base-zh:
      description: official, Chinese, 12 layers of 768
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_2.0/ernie_2.0_base_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_2.0/ernie_2.0_base_zh_vocab.txt
    ernie-2.0-large-zh:
      description: official, Chinese, 24 layers of 1024
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_2.0/ernie_2.0_large_zh.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie_2.0/ernie_2.0_large_zh_vocab.txt
    ernie-1.0:
      description: official, Chinese, 12 layers of 768
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/ernie_v1_chn_base.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/vocab.txt
    ernie-1.0-base-zh:
      description: official, Chinese, 12 layers of 768
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/ernie_v1_chn_base.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/vocab.txt
    ernie-1.0-base-zh-cw:
      description: official, Chinese, 12 layers of 768
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/ernie_1.0_base_zh_cw.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/ernie_1.0_base_zh_cw_vocab.txt
    ernie-1.0-large-zh-cw:
      description: official, Chinese, 24 layers of 1024
      language: zh
      urls:
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/ernie_1.0_large_zh_cw.pdparams
        - https://bj.bcebos.com/paddlenlp/models/transformers/ernie/vocab.txt

data:
  dev_limit: 2000

train:
  epochs: 3
  batch_size: 16
  lr: null  # by the base's width: 2e-4 at 384, 5e-5 at 768
  weight_decay: 0.01
  checkpoint_every: 200
  precision: auto
  phases:
    tune:
      # Most pieces never occur in a small data set, and their table is up to half of the model.
      frozen: [ernie.embeddings.word_embeddings, ernie.pooler]
      # At the encoder's rate, a new head can answer O to everything for a whole epoch.
      rates: {classifier: 30}

task:
  max_length: 256      # pieces in a window; longer texts get several
  overlap: 64          # pieces that neighbouring windows share
  outside_weight: 0.3  # the loss's weight for O, which most words are; lower finds more entities
  max_unknown: 0.3     # the share of words that the base's vocabulary may lack
  overlaps: error      # outermost keeps the outermost of nested entities
  unannotated: auto    # texts without a span: keep them as having no entity, or skip them
  # These are detected. Set one where a message asks for it.
  format: auto
  token_column: null   # a number from 1, a heading or a JSON key
  tag_column: null
  tag_style: auto      # prefix (B-PER), suffix (PER-B), type (PER) or role (B)
  offsets: auto        # what the offsets of spans count
  span_end: auto       # exclusive (one past the last character) or inclusive
  position_digits: auto  # keep leaves the digit on tokens such as 北0 and 京1
  label_list: auto     # a file, or none
