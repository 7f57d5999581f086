# The study that neither paper ran: source epoch × method. Does a regularizer rescue an
# overtrained source, and does rescaling its weights? The source is studies/gutstein-small.yaml's.
# See docs/choosing.md.
name: crossed

datasets:
  living:
    catalogue: cifar100
    limit: 30
    classes:
      [apple, aquarium_fish, baby, bear, beaver, bee, beetle, boy, butterfly, camel, caterpillar,
       cattle, chimpanzee, cockroach, crab, crocodile, dinosaur, dolphin, elephant, flatfish, fox,
       girl, hamster, kangaroo, leopard, lion, lizard, lobster, man, maple_tree, mouse, mushroom,
       oak_tree, orange, orchid, otter, palm_tree, pear, pine_tree, poppy, porcupine, possum,
       rabbit, raccoon, ray, rose, seal, shark, shrew, skunk, snail, snake, spider, squirrel,
       sunflower, sweet_pepper, tiger, trout, tulip, turtle, whale, willow_tree, wolf, woman,
       worm]
  not living:
    catalogue: cifar100
    limit: 30
    classes:
      [bed, bicycle, bottle, bowl, bridge, bus, can, castle, chair, clock, cloud, couch, cup,
       forest, house, keyboard, lamp, lawn_mower, motorcycle, mountain, pickup_truck, plain,
       plate, road, rocket, sea, skyscraper, streetcar, table, tank, telephone, television,
       tractor, train, wardrobe]

sources:
  own:
    model: wrn-10-2
    pretrain:
      dataset: living
      validation: 10
      nets: 3
      checkpoint_every: 5
      recipe: &recipe
        epochs: 25
        repeat: 10
        batch_size: 64
        lr: 0.1
        lr_drops: [8, 15, 20]
        lr_factor: 0.2
        nesterov: true
        weight_decay: 4e-3
        image_size: 12
        crop: true
        flip: true
        balance: false

experiments:
  # Every checkpoint, and a choice among them from the target's training images alone.
  epochs: &epochs
    sources: [own]
    targets: [not living]
    spc: [10]
    seeds: 3
    recipe:
      {<<: *recipe, epochs: 20, repeat: 1, batch_size: 32, lr_drops: [6, 12, 16], weight_decay: 2e-3}
    select: true
  repair:
    <<: *epochs
    checkpoints: [5, 10, 15, 20, 25]
    vary: {rescale: [none, 1]}
    select: false
  crossed:
    <<: *epochs
    checkpoints: [5, 25]
    methods: [none, l2sp, features, probe]
    alpha: {l2sp: [0.01, 0.1, 1], features: [0.3, 3, 30]}
    folds: 2
    drop_losers: true
    select: false

tables:
  crossed: {experiments: [crossed]}
  repair: {experiments: [repair]}
  ranking: {kind: ranking, experiments: [epochs]}
  regret: {kind: regret, experiments: [epochs]}

figures:
  heat_map: {kind: heat_map, experiments: [crossed]}
  weight_norm: {kind: weight_norm, experiments: [repair]}
  source_epochs: {kind: source_epochs, experiments: [epochs]}
