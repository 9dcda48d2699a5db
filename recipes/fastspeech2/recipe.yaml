recipe:
  description: Adapt a FastSpeech2 voice to your Mandarin or English recordings
  environment: paddlespeech
  task: task:FastSpeech2Task
  example_input: The tide turned before we reached the harbour.
  metric:
    name: dev/mel_l1
    goal: min
    also: [dev/word_error_rate, dev/clarity_db, dev/mcd_db, dev/pitch_error_cents, dev/duration_error_ms]
  metric_help:
    mel_l1: How far the voice's spectrogram is from your recording's, when both have the same timing and pitch. Lower is closer.
    word_error_rate: How many words a speech recogniser gets wrong when the voice reads the sentences, for each word read. Lower is easier to understand. It is rough, and only for English.
    clarity_db: How far the voice's tone stands above its noise, in decibels. Higher is clearer. A hoarse or muffled voice scores low.
    mcd_db: How much the voice's timbre differs from your recording's, in decibels (mel-cepstral distortion). Lower is more alike.
    pitch_error_cents: How far the pitch of each speech sound is from your recording's, on average. 100 cents are a semitone. Lower is better.
    duration_error_ms: How much longer or shorter each speech sound is than in your recording, on average, in milliseconds. Lower is better.
    duration_loss: The training error of the part that chooses the length of each sound. Lower is better.
    pitch_loss: The training error of the part that chooses the pitch. Lower is better.
    energy_loss: The training error of the part that chooses the loudness. Lower is better.
    vocoder_loss: The training error of the vocoder, which turns the spectrogram into sound. Lower is better.
  sample: {path: sample, base: starter}
  default_base: {zh: aishell3, en: vctk, mix: mix}
  bases:
    starter:
      description: a small English base that ships with Oarlock, from one recorded and six synthetic voices
      language: en
      path: bases/starter-2
    starter-1:  # stored runs look for it at this path
      description: the starter of Oarlock 0.1, from one recorded voice
      language: en
      path: bases/starter
    scratch:
      description: the starter's architecture with random weights
      path: bases/scratch
      trained: false
    aishell3:
      description: official, Mandarin, many speakers
      language: zh
      extra: hifigan_aishell3
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/fastspeech2/fastspeech2_aishell3_ckpt_1.1.0.zip
    vctk:
      description: official, English, many speakers
      language: en
      extra: hifigan_vctk
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/fastspeech2/fastspeech2_vctk_ckpt_1.2.0.zip
    mix:
      description: official, Mandarin and English, many speakers
      language: mix
      extra: hifigan_aishell3
      urls:
        - https://paddlespeech.cdn.bcebos.com/t2s/chinse_english_mixed/models/fastspeech2_mix_ckpt_1.2.0.zip
    csmsc:
      description: official, Mandarin, one woman
      language: zh
      extra: hifigan_csmsc
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/fastspeech2/fastspeech2_nosil_baker_ckpt_0.4.zip#md5=637d28a5e53aa60275612ba4393d5f22
    ljspeech:
      description: official, English, one woman
      language: en
      extra: hifigan_ljspeech
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/fastspeech2/fastspeech2_nosil_ljspeech_ckpt_0.5.zip#md5=ffed800c93deaf16ca9b3af89bfcd747
  extras:
    world:
      description: a small vocoder that learns your voice with the model
    griffin-lim:
      description: no vocoder
    hifigan_aishell3:
      description: official HiFi-GAN for aishell3
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/hifigan/hifigan_aishell3_ckpt_0.2.0.zip#md5=3bb49bc75032ed12f79c00c8cc79a09a
    hifigan_vctk:
      description: official HiFi-GAN for vctk
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/hifigan/hifigan_vctk_ckpt_0.2.0.zip#md5=7da8f88359bca2457e705d924cf27bd4
    hifigan_csmsc:
      description: official HiFi-GAN for csmsc
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/hifigan/hifigan_csmsc_ckpt_0.1.1.zip#md5=dd40a3d88dfcf64513fba2f0f961ada6
    hifigan_ljspeech:
      description: official HiFi-GAN for ljspeech
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/hifigan/hifigan_ljspeech_ckpt_0.2.0.zip#md5=70e9131695decbca06a65fe51ed38a72
    pwgan_aishell3:
      description: official Parallel WaveGAN for aishell3
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/pwgan/pwg_aishell3_ckpt_0.5.zip#md5=d7598fa41ad362d62f85ffc0f07e3d84
    pwgan_vctk:
      description: official Parallel WaveGAN for vctk
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/pwgan/pwg_vctk_ckpt_0.1.1.zip#md5=b3da1defcde3e578be71eb284cb89f2c
    pwgan_csmsc:
      description: official Parallel WaveGAN for csmsc
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/pwgan/pwg_baker_ckpt_0.4.zip#md5=2e481633325b5bdf0a3823c714d2c117
    pwgan_ljspeech:
      description: official Parallel WaveGAN for ljspeech
      urls:
        - https://paddlespeech.cdn.bcebos.com/Parakeet/released_models/pwgan/pwg_ljspeech_ckpt_0.5.zip#md5=53610ba9708fd3008ccaf8e99dacbaf0
    whisper-base:
      description: OpenAI's speech recogniser, for recordings that have no text
      additional: true
      urls:
        - https://huggingface.co/openai/whisper-base/resolve/main/model.safetensors#sha256=07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b
        - https://huggingface.co/openai/whisper-base/resolve/main/vocab.json#sha256=8f680bba319e01a653d2e8a5dbc17a9157179e0576e6ce74ce0c06356c6e24f9
        - https://huggingface.co/openai/whisper-base/resolve/main/generation_config.json
  stages:
    check: read every clip, transcript and tensor, and cut long recordings into sentences
    align: find each phone in its recording, with pocketsphinx or against the base's own speech
    features: extract mel, pitch and energy with the base's audio settings
    train: adapt the base, from the nearest of its voices
    evaluate: score and speak the held-out clips, before and after
    package: write a bundle in PaddleSpeech's layout
  limits:
    max_seconds: {above: 0}
    spoken_clips: {at_least: 0}
    aligner: {choices: [auto, dtw, pocketsphinx]}
    min_confidence: {at_least: 0, below: 1}
  paths: [vocoder, transcriber, lexicon, alignments, finetune_config]
  settings_file:
    setting: finetune_config
    unset: -1
    keys:
      batch_size: train.batch_size
      learning_rate: train.lr
      frozen_layers: train.phases.adapt.frozen
      num_snapshots: ""
  predict_options:
    voice: which of the model's voices speaks
    speed: how fast it speaks, from 0.5 to 2; 1 is its own pace
    pitch: how high it speaks, from 0.5 to 2; 1 is its own pitch, and 2 an octave higher
    lexicon: a file of pronunciations that override the model's
  predict_outputs: {audio: string, spoken: string}
  predict_documents: [.wav, .mp3]

data:
  dev_limit: 50

train:
  epochs: 20
  batch_size: 8
  lr: null  # by the base's width: 1e-3 for the starter, 1.1e-4 for the official ones
  patience: 8
  precision: auto
  phases:
    # The encoder reads phones and knows no speaker, so a few minutes of speech would only narrow it.
    adapt:
      frozen: [encoder]
      rates: {spk_embedding_table: 10, vocoder: 2}
      # The rate is the tutorial's constant one, and a decay from the start would halve its mean.
      decay: late

task:
  speaker: ""           # the new voice's name; empty means the data folder's
  text_column: null     # in a table: a heading, or a number from 1
  speaker_column: null
  vocoder: ""           # one of the extras, or a folder; empty means the base's own, or else world
  transcriber: ""       # whisper-base writes the text of recordings that have none
  lexicon: ""           # your own pronunciations; empty means a lexicon.txt beside the data
  aligner: auto         # your alignments if there are any, pocketsphinx for English, else dtw
  alignments: ""        # TextGrids or a durations.txt; empty means those in the data's folder
  min_confidence: 0.0   # a clip whose alignment is less sure than this is a bad record
  finetune_config: ""   # the tutorial's finetune.yaml
  max_seconds: 30.0     # a longer recording is cut into sentences, unless a table lists it
  spoken_clips: 8       # how many held-out clips are spoken before and after
  save_optimizer: true  # false leaves Adam's state out of the bundle, for a third of the size
