recipe:
  description: Tune a PaddleHub image classifier on your classes
  environment: paddlehub
  task: task:HubImageTask
  example_input: photo.jpg
  metric: {name: dev/accuracy, goal: max, tie_break: dev/loss}
  sample: {path: sample, base: resnet18}
  stages:
    check: decode every image, and load the module and every tensor
    features: run the frozen backbone once on each image
    train: fit the head on those features, then tune a convolutional backbone gently
    evaluate: score each class, with a confusion matrix
    package: write a module folder for hub.Module(directory=...)
  limits:
    label_smoothing: {at_least: 0, below: 1}
    image_size: {at_least: 0, below: 2049}
    augment: {choices: [auto, always, never]}
    crop: {at_least: 0, below: 1}
    rotation: {at_least: 0}
    colour_jitter: {at_least: 0, below: 1}
    layout: {choices: [auto, lists, folders, splits, classes]}
    first_label: {at_least: 0}
  predict_files: [.jpg, .jpeg, .jpe, .jfif, .png, .bmp, .webp, .gif, .tif, .tiff, .avif, .jp2, .ppm, .pgm, .pbm, .heic, .heif]
  predict_outputs: {label: string, scores: {"*": double}, unfamiliar: boolean}
  predict_example: data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAgAAAAIAQAAAADsdIMmAAAADElEQVR42mM4w4ACATMQBmG081xpAAAAAElFTkSuQmCC
  default_base: {any: resnet50_vd_imagenet_ssld}
  huggingface: [config.json, "preprocessor_config.json?", model.safetensors | model.safetensors.index.json]
  supported_configs:
    ViT or DINOv2 from transformers:
      model_type: vit|dinov2
      hidden_act: (gelu)?
      num_channels: 3?
      use_swiglu_ffn: (False)?
    plain ViT or DINOv2 from timm:
      architecture: vit_(tiny|small|base|large|huge)_patch\d+_(\d+|dinov2)
      global_pool: (token)?
      model_args: ({})?
    plain ResNet from timm:
      architecture: resnet(18|34|50|101|152)
      global_pool: (avg)?
  bases:
    dinov2-small:
      description: Meta's DINOv2, a small vision transformer
      huggingface: facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056
    # By address, since timm's repositories have no preprocessor_config.json to ask for.
    resnet18:
      description: timm's ResNet-18, wrapped as a module
      urls:
        - https://huggingface.co/timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/config.json
        - https://huggingface.co/timm/resnet18.a1_in1k/resolve/491b427b45c94c7fb0e78b5474cc919aff584bbf/model.safetensors
    resnet50:
      description: timm's ResNet-50, wrapped as a module
      urls:
        - https://huggingface.co/timm/resnet50.a1_in1k/resolve/767268603ca0cb0bfe326fa87277f19c419566ef/config.json
        - https://huggingface.co/timm/resnet50.a1_in1k/resolve/767268603ca0cb0bfe326fa87277f19c419566ef/model.safetensors
    # PaddleHub's other classifiers are static graphs, or no longer import.
    resnet50_vd_imagenet_ssld: {description: official ResNet-50-vd, paddlehub: true}
    ghostnet_x0_5_imagenet: {description: official GhostNet, paddlehub: true}
    ghostnet_x1_0_imagenet: {description: official GhostNet, paddlehub: true}
    ghostnet_x1_3_imagenet: {description: official GhostNet, paddlehub: true}
    ghostnet_x1_3_imagenet_ssld: {description: official GhostNet, paddlehub: true}
    hrnet18_imagenet: {description: official HRNet, paddlehub: true}
    hrnet30_imagenet: {description: official HRNet, paddlehub: true}
    hrnet32_imagenet: {description: official HRNet, paddlehub: true}
    hrnet40_imagenet: {description: official HRNet, paddlehub: true}
    hrnet44_imagenet: {description: official HRNet, paddlehub: true}
    hrnet48_imagenet: {description: official HRNet, paddlehub: true}
    hrnet64_imagenet: {description: official HRNet, paddlehub: true}
    hrnet18_imagenet_ssld: {description: official HRNet, paddlehub: true}
    hrnet48_imagenet_ssld: {description: official HRNet, paddlehub: true}
    se_hrnet64_imagenet_ssld: {description: official HRNet, paddlehub: true}
    repvgg_a0_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_a1_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_a2_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b0_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b1_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b1g2_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b1g4_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b2_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b2g4_imagenet: {description: official RepVGG, paddlehub: true}
    repvgg_b3g4_imagenet: {description: official RepVGG, paddlehub: true}
    rexnet_1_0_imagenet: {description: official ReXNet, paddlehub: true}
    rexnet_1_3_imagenet: {description: official ReXNet, paddlehub: true}
    rexnet_1_5_imagenet: {description: official ReXNet, paddlehub: true}
    rexnet_2_0_imagenet: {description: official ReXNet, paddlehub: true}
    rexnet_3_0_imagenet: {description: official ReXNet, paddlehub: true}

data:
  dev_limit: 2000

train:
  epochs: 21
  batch_size: 16
  lr: 0.01
  weight_decay: 0.01
  checkpoint_every: 200
  precision: auto
  phases:
    # Twenty epochs on stored features take less time than a tenth of one through the backbone.
    head:
      share: 20
      frozen: [backbone]
    # Batch-norm statistics from small batches of new images would undo what the head has learnt.
    backbone:
      share: null  # 1, or 0 for a vision transformer
      lr: 0.003
      frozen_statistics: true

task:
  label_smoothing: 0.1
  balance_classes: true  # make up for rare classes
  image_size: 0          # the side in pixels that images are scaled to; 0 keeps the base's own
  augment: auto          # vary images while the backbone trains; or always, never
  mirror: true           # false where left and right matter, as with text or arrows
  crop: 0.5              # the largest share of an image that is cut away
  rotation: 0.0          # the most degrees, either way
  colour_jitter: 0.0     # the largest change of brightness, contrast and saturation, as a share
  # The rest is detected. A message names the setting where the data is ambiguous.
  layout: auto        # lists, folders (ignore lists), splits (train/CLASS/) or classes (CLASS/)
  image_column: null  # in a list or CSV: a heading, or a number from 1
  label_column: null
  image_root: null    # where a list's paths start, from the list's own folder
  label_list: null    # the file that names numbered labels, from the list's own folder
  combine_labels: false  # true makes one class of several labels on an image
  first_label: 0      # the number of the first name in label_list.txt
