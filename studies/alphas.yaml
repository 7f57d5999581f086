# Which rule chooses alpha best from some 60 images? `python -m bench.alphas` compares them.
# It needs RSSCN7's class folders in data/aerial. See docs/choosing.md.
name: alphas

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
  objects:
    catalogue: caltech101
    limit: 60
    classes:
      [Motorbikes, brain, buddha, chandelier, ewer, grand_piano, helicopter, ketch, laptop, watch]

sources:
  animals:
    model: wrn-10-1
    pretrain:
      dataset: animals
      nets: 1
      recipe: {epochs: 20, batch_size: 32, lr: 0.1, weight_decay: 1e-3, image_size: 16}

experiments:
  aerial: &aerial
    sources: [animals]
    checkpoints: [last]
    targets: [aerial]
    spc: [9]
    score_on: unused
    methods: [l2sp, at, delta, features]
    seeds: 12
    drop_losers: false
    recipe: {epochs: 15, batch_size: 16, lr: 0.05}
  others: &others {<<: *aerial, targets: [plants, objects], spc: [6]}
  aerial by accuracy: {<<: *aerial, choose_by: accuracy}
  others by accuracy: {<<: *others, choose_by: accuracy}
  aerial raced: {<<: *aerial, drop_losers: auto}
  others raced: {<<: *others, drop_losers: auto}
  aerial middle: {<<: *aerial, alpha: &middle {l2sp: 0.01, at: 100, delta: 0.01, features: 3}}
  others middle: {<<: *others, alpha: *middle}

figures: {}
