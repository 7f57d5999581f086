# Stronger rivals from one ResNet-18 at 10 SPC: see docs/choosing.md.
# It needs the first species of CUB-200-2011, as train and test class folders.
name: rivals

datasets:
  birds:
    path: data/birds
    classes:
      [American_Crow, Black_footed_Albatross, Bobolink, Brandt_Cormorant, Brewer_Blackbird,
       Bronzed_Cowbird, Brown_Creeper, Cardinal, Chuck_will_Widow, Crested_Auklet]
  flowers:
    catalogue: flowers102
    limit: 40
    classes: [046, 047, 048, 049, 050, 051, 052, 053, 054, 055,
              056, 057, 058, 059, 060, 061, 062, 063, 064, 065]

experiments:
  # Development is scored on the training images that each subset leaves unused.
  birds:
    sources: [resnet18.tv_in1k]
    targets: [birds]
    spc: [10]
    score_on: unused
    seeds: 2
    folds: 2
    recipe:
      {epochs: 8, batch_size: 16, lr: 0.01, image_size: 96,
       crop: true, flip: true, balance: false}
    methods: [none, scratch, probe, lpft, cotuning, lwf, stochnorm, bituning, features]
    alpha:
      {probe: &probe [1e-4, 1e-3, 0.01, 0.1, 1], cotuning: 2.3, lwf: 4, stochnorm: 0.5, bituning: 1,
       features: 3}
    # Every method has the same rates to choose from, but a random backbone needs higher ones.
    tune: {backbone_lr: [0.0003, 0.001, 0.003, 0.01]}
    tune_for: {scratch: {lr: [0.003, 0.01, 0.03]}}
    choose_by: accuracy
    drop_losers: true

  # Run once. Each class has just 10 training images.
  flowers:
    sources: [resnet18.tv_in1k]
    targets: [flowers]
    spc: [all]
    seeds: 5
    recipe:
      {epochs: 10, batch_size: 32, lr: 0.01, image_size: 128,
       crop: true, flip: true, balance: false}
    methods: [none, probe, lpft, bituning, features]
    alpha: {probe: *probe, bituning: 1, features: [3, 10]}
    tune_for:
      none: {lr: [0.003, 0.01, 0.02]}
      bituning: {backbone_lr: 0.003}
    choose_by: accuracy
    pick_method: true

tables:
  birds: {experiments: [birds]}
  flowers: {experiments: [flowers]}
