# Gutstein et al., arXiv 2106.11174: Figures 1 to 5 at full size. It needs a GPU.
# docs/gutstein.md lists each departure from the paper. The class lists are the authors'.
name: gutstein

datasets:
  CIFAR-100 living:
    catalogue: cifar100
    classes:
      [apple, aquarium_fish, baby, bear, beaver, bee, beetle, boy, butterfly, camel, caterpillar,
       cattle, chimpanzee, cockroach, crab, crocodile, dinosaur, dolphin, elephant, flatfish, fox,
       girl, hamster, kangaroo, leopard, lion, lizard, lobster, man, maple_tree, mouse, mushroom,
       oak_tree, orange, orchid, otter, palm_tree, pear, pine_tree, poppy, porcupine, possum,
       rabbit, raccoon, ray, rose, seal, shark, shrew, skunk, snail, snake, spider, squirrel,
       sunflower, sweet_pepper, tiger, trout, tulip, turtle, whale, willow_tree, wolf, woman,
       worm]
  CIFAR-100 not living:
    catalogue: cifar100
    classes:
      [bed, bicycle, bottle, bowl, bridge, bus, can, castle, chair, clock, cloud, couch, cup,
       forest, house, keyboard, lamp, lawn_mower, motorcycle, mountain, pickup_truck, plain,
       plate, road, rocket, sea, skyscraper, streetcar, table, tank, telephone, television,
       tractor, train, wardrobe]
  Tiny ImageNet not living:
    catalogue: tiny-imagenet
    classes:
      [n02666196, n02730930, n02769748, n02793495, n02795169, n02802426, n02814860, n02815834,
       n02843684, n02906734, n02909870, n02948072, n02950826, n02963159, n02999410, n03014705,
       n03126707, n03160309, n03179701, n03255030, n03355925, n03388043, n03424325, n03544143,
       n03584254, n03599486, n03637318, n03662601, n03670208, n03733131, n03770439, n03804744,
       n03837869, n03838899, n03854065, n03970156, n04008634, n04067472, n04070727, n04133789,
       n04251144, n04254777, n04259630, n04328186, n04356056, n04376876, n04398044, n04417672,
       n04456115, n04465501, n04487081, n04501370, n04507155, n04532106, n04540053, n04596742,
       n07579787, n07695742, n07873807, n07875152, n07920052, n09193705, n09246464, n09332890,
       n09428293]
  Tiny ImageNet living:
    catalogue: tiny-imagenet
    classes:
      [n01443537, n01641577, n01698640, n01742172, n01768244, n01770393, n01774750, n01784675,
       n01855672, n01882714, n01917289, n01944390, n02058221, n02074367, n02085620, n02113799,
       n02123045, n02125311, n02129165, n02165456, n02190166, n02206856, n02226429, n02233338,
       n02236044, n02268443, n02279972, n02395406, n02403003, n02410509, n02423022, n02480495,
       n02481823, n02486410, n02504458]
  Caltech-101 living:
    catalogue: caltech101
    classes:
      [Faces, Leopards, airplanes, ant, bass, beaver, bonsai, brontosaurus, butterfly, cannon,
       cougar_body, cougar_face, crab, crayfish, crocodile, crocodile_head, dalmatian, dolphin,
       dragonfly, elephant, emu, flamingo, flamingo_head, gerenuk, hawksbill, hedgehog, ibis,
       joshua_tree, kangaroo, llama, lobster, lotus, mayfly, nautilus, octopus, okapi, panda,
       pigeon, platypus, rhino, rooster, scorpion, sea_horse, starfish, stegosaurus, strawberry,
       sunflower, tick, trilobite, water_lilly, wild_cat]
  Caltech-101 not living:
    catalogue: caltech101
    classes:
      [Motorbikes, accordion, anchor, barrel, binocular, brain, buddha, camera, car_side,
       ceiling_fan, cellphone, chair, chandelier, cup, dollar_bill, electric_guitar, euphonium,
       ewer, ferry, garfield, gramophone, grand_piano, headphone, helicopter, inline_skate, ketch,
       lamp, laptop, mandolin, menorah, metronome, minaret, pagoda, pizza, pyramid, revolver,
       saxophone, schooner, scissors, snoopy, soccer_ball, stapler, stop_sign, umbrella, watch,
       wheelchair, windsor_chair, wrench, yin_yang]

sources:
  WRN on CIFAR:
    model: wrn-28-10
    pretrain: &pretrain
      dataset: CIFAR-100 living
      validation: 5%
      nets: 5
      checkpoint_every: 10
      bn_scale: 0.05
      recipe: &wrn
        epochs: 200
        batch_size: 128
        lr: 0.1
        lr_drops: [60, 120, 160]
        lr_factor: 0.2
        nesterov: true
        weight_decay: 1e-3 # their Keras penalty of 5e-4
        bn_momentum: 0.9
        image_size: 32
        crop: true
        flip: true
        balance: false
  VGG16 on CIFAR:
    model: vgg16
    pretrain:
      <<: *pretrain
      bn_scale: null
      recipe: &vgg
        <<: *wrn
        lr_drops: [20, 40, 60, 80, 100, 120, 140, 160, 180]
        lr_factor: 0.5
        bn_momentum: null
  WRN on Tiny ImageNet:
    model: wrn-28-10
    pretrain: &tiny {<<: *pretrain, dataset: Tiny ImageNet not living}
  WRN on Caltech:
    model: wrn-28-10
    pretrain: {<<: *pretrain, dataset: Caltech-101 living, validation: 10%}
  WRN on 50 per class:
    model: wrn-28-10
    pretrain: {<<: *tiny, spc: 50}
  WRN on 50 per class x 10:
    model: wrn-28-10
    pretrain: {<<: *tiny, spc: 50, recipe: {<<: *wrn, repeat: 10}}
  WRN with delayed drops:
    model: wrn-28-10
    pretrain: {<<: *pretrain, recipe: {<<: *wrn, lr_drops: [100, 160, 180]}}

experiments:
  wrn 10: &fits
    sources: [WRN on CIFAR]
    targets: [CIFAR-100 not living]
    spc: [10]
    seeds: 5
    recipe: *wrn
    curves: true # for the paper's score, the peak on the test set
  vgg 10: &vgg_fits {<<: *fits, sources: [VGG16 on CIFAR], recipe: *vgg}
  wrn 50: {<<: *fits, spc: [50]}
  vgg 50: {<<: *vgg_fits, spc: [50]}
  wrn 250: {<<: *fits, spc: [250]}
  vgg 250: {<<: *vgg_fits, spc: [250]}
  tiny: &tiny_fits {<<: *fits, sources: [WRN on Tiny ImageNet], targets: [Tiny ImageNet living]}
  caltech: {<<: *fits, sources: [WRN on Caltech], targets: [Caltech-101 not living]}
  relearn cifar: {<<: *fits, targets: [CIFAR-100 living]}
  relearn tiny: {<<: *tiny_fits, targets: [Tiny ImageNet not living]}
  cut: {<<: *tiny_fits, sources: [WRN on 50 per class]}
  repeated: {<<: *tiny_fits, sources: [WRN on 50 per class x 10]}
  delayed: {<<: *fits, sources: [WRN with delayed drops]}

figures:
  fig1: {kind: source_epochs, experiments: [wrn 10, vgg 10, wrn 50, vgg 50, wrn 250, vgg 250]}
  fig2: {kind: source_epochs, experiments: [tiny, caltech]}
  fig3: {kind: source_epochs, experiments: [relearn cifar, relearn tiny]}
  fig4: {kind: source_epochs, experiments: [cut, repeated]}
  fig5: {kind: source_epochs, experiments: [delayed]}
  first_panel: {kind: source_epochs, experiments: [wrn 10]}

tables:
  epochs:
    kind: source_epochs
    experiments: [wrn 10, vgg 10, wrn 50, vgg 50, wrn 250, vgg 250, tiny, caltech,
                  relearn cifar, relearn tiny, cut, repeated, delayed]
    # Medians of peak scores, from sources that saw all of their training images.
    published:
      - experiment: wrn 10 # from the authors' logs, 9 runs a point
        values: {no transfer: 21.66, best other epoch: 47.66, most accurate: 41.34, last epoch: 36.54}
      - experiment: tiny # likewise
        values: {no transfer: 16.17, best other epoch: 30.8, most accurate: 26.69, last epoch: 25.14}
      - experiment: repeated # from the authors' summary file
        values: {no transfer: 16.17, best other epoch: 23.09, most accurate: 12.46, last epoch: 12.17}
      - experiment: caltech # read from the authors' plot
        values: {no transfer: 44.1, best other epoch: 66.5, most accurate: 65.9, last epoch: 66.0}
      - experiment: cut # likewise
        values: {no transfer: 16.5, best other epoch: 22.5, most accurate: 22.2, last epoch: 22.2}
