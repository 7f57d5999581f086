# Does a regularizer add anything to a low-rank adapter on a modern source? It needs class folders
# of blood cells and of aerial scenes. See docs/choosing.md.
name: adapters

datasets:
  blood: {path: data/blood, limit: 30}
  aerial: {path: data/aerial, limit: 30}

experiments:
  weak: &weak
    sources: [vit_small_patch14_dinov2.lvd142m]
    targets: [blood, aerial]
    spc: [10]
    methods: [none, l2sp, features, tred]
    alpha: {l2sp: 0.01, features: 0.3, tred: 0.3}
    seeds: 3
    recipe:
      adapter_rank: 8
      optimizer: adamw
      lr: 0.001
      schedule: cosine
      epochs: 6
      warmup: 0.6
      batch_size: 8
      label_smoothing: 0.1
      image_size: 112
      crop_scale: 0.5
      colour: 0.2
      turns: true
      flip: true
      crop: true
      balance: false
  strong:
    <<: *weak
    alpha: {l2sp: 0.1, features: 3, tred: 3}

figures: {}
