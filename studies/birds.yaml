# All nine methods on real photographs, with one seed and fixed alphas: see docs/results.md.
# It needs the first 30 species of CUB-200-2011, as train and test class folders.
name: birds

datasets:
  birds: {path: data/birds}

experiments:
  main: &main
    sources: [resnet18.tv_in1k]
    targets: [birds]
    spc: [10]
    methods: [none, l2, bss, l2sp, at, delta, features, tred-, tred]
    alpha: {l2: 5e-4, bss: 1e-3, l2sp: 0.01, at: 1000, delta: 0.01, features: 3, tred-: 3, tred: 3}
    seeds: 1
    recipe:
      {epochs: 12, batch_size: 32, lr: 0.01, image_size: 128, precision: float32,
       crop: true, flip: true, balance: false}

  # The source's last map is 4 × 4 at 128 px, which is too coarse to look at.
  large:
    <<: *main
    methods: [tred]
    recipe:
      {epochs: 12, batch_size: 32, lr: 0.01, image_size: 224, precision: float32,
       crop: true, flip: true, balance: false}

tables:
  table2: {experiments: [main]}

figures:
  fig3: {kind: attention, experiments: [large]}
  fig4: {kind: embedding, experiments: [large]}
  fig5: {kind: spectrum, experiments: [large]}
  disentangler: {kind: losses, experiments: [main, large]}
