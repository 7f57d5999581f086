# Choosing among five published sources without the test set: see docs/choosing.md.
# It needs the first 30 species of CUB-200-2011, as train and test class folders.
name: sources

datasets:
  birds:
    path: data/birds
    classes:
      [American_Crow, Black_footed_Albatross, Bobolink, Brandt_Cormorant, Brewer_Blackbird,
       Bronzed_Cowbird, Brown_Creeper, Cardinal, Chuck_will_Widow, Crested_Auklet]
  other birds:
    path: data/birds
    classes:
      [Pelagic_Cormorant, Red_faced_Cormorant, Red_winged_Blackbird, Rhinoceros_Auklet,
       Rusty_Blackbird, Shiny_Cowbird, Sooty_Albatross, Spotted_Catbird, Yellow_breasted_Chat,
       Yellow_headed_Blackbird]

# With their published top-1 accuracy on ImageNet-1k: ConvNeXt's after fine-tuning on it, and
# DINOv2's with a linear head.
sources:
  ResNet-18: {model: resnet18.tv_in1k, source_accuracy: 69.8}
  ResNet-50: {model: resnet50.tv_in1k, source_accuracy: 76.1}
  EfficientNet-B0: {model: efficientnet_b0.ra_in1k, source_accuracy: 77.7}
  ConvNeXt-T: {model: convnext_tiny.fb_in22k, source_accuracy: 82.9}
  DINOv2-S: {model: vit_small_patch14_dinov2.lvd142m, source_accuracy: 81.1}

experiments:
  main:
    sources: [ResNet-18, ResNet-50, EfficientNet-B0, ConvNeXt-T, DINOv2-S]
    targets: [birds, other birds] # the first shaped the rule, and the second tests it
    spc: [10]
    seeds: 4
    select: true
    recipe:
      {epochs: 10, batch_size: 16, image_size: 112, optimizer: adamw, lr: 1e-3, backbone_lr: 2e-5,
       schedule: cosine, warmup: 1, crop: true, flip: true, balance: false}
