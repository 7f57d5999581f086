# Does a regularizer add anything to a low-rank adapter on a modern source? See docs/choosing.md.
name: adapters

datasets:
  blood: {path: data/blood}
  signs: {path: data/signs}
  aerial: {path: data/aerial}

experiments:
  adapters:
    sources: [vit_small_patch14_dinov2.lvd142m]
    targets: [blood, signs, aerial]
    spc: [10]
    methods: [none, l2sp, features, tred]
    alpha: {features: [0.03, 0.3, 3], tred: [0.03, 0.3, 3]}
    folds: 2
    drop_losers: true
    seeds: 4
    recipe:
      adapter_rank: 8
      optimizer: adamw
      lr: 0.001
      schedule: cosine
      epochs: 20
      warmup: 2
      batch_size: 16
      label_smoothing: 0.1
      crop_scale: 0.5
      colour: 0.2
      image_size: 168
