# studies/tred.yaml at a size for two CPU cores: the same rules, tables and figures, from
# ResNet-18 at 64 px, on 10 species of birds and 10 of flowers. See docs/tred.md.
name: tred-small

datasets:
  birds:
    catalogue: cub200
    classes:
      [001.Black_footed_Albatross, 002.Laysan_Albatross, 003.Sooty_Albatross,
       004.Groove_billed_Ani, 005.Crested_Auklet, 006.Least_Auklet, 007.Parakeet_Auklet,
       008.Rhinoceros_Auklet, 009.Brewer_Blackbird, 010.Red_winged_Blackbird]
  flowers:
    catalogue: flowers102
    classes: [031, 032, 033, 034, 035, 036, 037, 038, 039, 040]
    limit: 30
  Tiny ImageNet:
    catalogue: tiny-imagenet
    classes:
      [n02666196, n02730930, n02769748, n02793495, n02795169, n02802426, n02814860, n02815834,
       n02843684, n02906734, n01443537, n01641577, n01698640, n01742172, n01768244, n01770393,
       n01774750, n01784675, n01855672, n01882714]
    limit: 25

experiments:
  birds: &birds
    sources: [resnet18.tv_in1k]
    targets: [birds]
    spc: [30%]
    methods: [none, l2, bss, l2sp, at, delta, tred, features, tred-]
    folds: 2
    drop_losers: true
    seeds: 5
    recipe:
      {epochs: 6, batch_size: 16, lr: 0.005, image_size: 64, frozen_stages: 1,
       crop: true, flip: true, balance: false}
  flowers: &flowers
    <<: *birds
    targets: [flowers]
    spc: [all]
  rates:
    <<: *birds
    spc: [50%, 30%, 15%]
    methods: [l2, bss, l2sp, at, delta, tred]
  birds sweep: &sweep
    <<: *birds
    methods: [none, delta, tred]
    alpha_scales: [1, 10, 100]
  flowers sweep: {<<: *sweep, targets: [flowers], spc: [all]}

tables:
  table1: {kind: risks, experiments: [birds]}
  table2: {experiments: [birds, flowers]}
  table3: {experiments: [rates]}
  table4: {kind: ablation, experiments: [birds, flowers], probe: [Tiny ImageNet]}
  versus: {kind: verdicts, experiments: [birds, flowers], versus: tred}
  versus_by_rate: {kind: verdicts, experiments: [rates], versus: tred}

figures:
  fig1: {kind: diagram, experiments: [birds]}
  fig2: {kind: gains, experiments: [rates]}
  fig3: {kind: attention, experiments: [birds, flowers]}
  fig4: {kind: embedding, experiments: [birds, flowers]}
  fig5: {kind: spectrum, experiments: [birds, flowers]}
  fig6: {kind: alpha_sweep, experiments: [birds sweep, flowers sweep]}
  disentangler: {kind: losses, experiments: [birds, flowers]}
