# Does disentangling help, and with which design? See docs/disentangler.md.
# It needs RSSCN7's class folders in data/aerial.
name: disentangler

datasets:
  animals:
    catalogue: cifar100
    limit: 120
    classes:
      [aquarium_fish, bear, beaver, bee, beetle, butterfly, camel, caterpillar, cattle, chimpanzee,
       cockroach, crab, crocodile, dinosaur, dolphin, elephant, flatfish, fox, hamster, kangaroo,
       leopard, lion, lizard, lobster, otter, rabbit, raccoon, shark, skunk, snail]
  aerial: {path: data/aerial, limit: 120}
  plants:
    catalogue: cifar100
    limit: 80
    classes:
      [apple, maple_tree, mushroom, orange, orchid, palm_tree, pear, rose, sunflower, sweet_pepper]

sources:
  animals:
    model: wrn-10-1
    pretrain:
      dataset: animals
      nets: 1
      recipe: {epochs: 20, batch_size: 32, lr: 0.1, weight_decay: 1e-3, image_size: 28}

experiments:
  # The choice is scored on the training images that each subset leaves unused.
  spatial-gate: &choice
    sources: [animals]
    checkpoints: [last]
    targets: [plants]
    spc: [10]
    score_on: unused
    methods: [features, tred]
    alpha: {features: 3, tred: 3}
    seeds: 16
    recipe: # at 28 px the last map is 7 × 7
      {epochs: 15, batch_size: 20, lr: 0.05, image_size: 28, crop: true, flip: true, balance: false}
    disentangler: {design: spatial-gate}
  spatial-gain: {<<: *choice, disentangler: {design: spatial-gain}}
  gain: {<<: *choice, disentangler: {design: gain}}
  residual: {<<: *choice, disentangler: {design: residual}}
  plain: {<<: *choice, methods: [features, none], alpha: {features: 3}, baseline: features}

  # Run once, after the choice.
  confirmation:
    <<: *choice
    targets: [aerial]
    spc: [10]
    score_on: test
    methods: [features, none, tred]
    baseline: features

tables:
  designs: {kind: verdicts, experiments: [spatial-gate, spatial-gain, gain, residual, plain]}
  confirmation: {kind: verdicts, experiments: [confirmation]}

figures:
  spectra: {kind: spectrum, experiments: [spatial-gate, spatial-gain, gain, residual]}
  attention: {kind: attention, experiments: [spatial-gate, spatial-gain, gain, residual]}
