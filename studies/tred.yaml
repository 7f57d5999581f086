# Li et al., arXiv 2010.08532: Tables 1 to 4 and Figures 1 to 6 at full size. It needs a GPU.
# docs/tred.md lists each departure from the paper.
name: tred

datasets:
  CUB-200-2011: {catalogue: cub200}
  Stanford Dogs: {catalogue: dogs}
  Stanford Cars: {catalogue: cars}
  Flowers-102: {catalogue: flowers102}
  Indoor-67: {catalogue: indoor67}
  Textures: {catalogue: dtd}
  Oxford Pets: {catalogue: pets}
  Food-101: {catalogue: food101}
  # For Table 4. ImageNet is used if you put it here, as train and val folders of classes.
  ImageNet: {path: data/imagenet, limit: 100}
  Tiny ImageNet: {catalogue: tiny-imagenet, limit: 100}

experiments:
  imagenet: &imagenet
    sources: [imagenet-resnet101]
    targets: [CUB-200-2011, Stanford Dogs, Stanford Cars, Flowers-102, Textures, Oxford Pets]
    spc: [all]
    methods: [none, l2, bss, l2sp, at, delta, tred]
    folds: 3
    drop_losers: false
    seeds: 3
    recipe:
      {epochs: 40, batch_size: 64, lr: 0.01, lr_drops: [25], image_size: 224, resize: 256,
       crop: true, flip: true, balance: false}
  places: &places
    <<: *imagenet
    sources: [places365-resnet50]
    targets: [Indoor-67]
  food:
    <<: *imagenet
    targets: [Food-101]
    spc: [30, 150]
  rates:
    <<: *imagenet
    targets: [CUB-200-2011]
    spc: [50%, 30%, 15%]
    methods: [l2, bss, l2sp, at, delta, tred]
  imagenet ablation:
    <<: *imagenet
    targets: [Flowers-102, CUB-200-2011]
    methods: [tred, tred-]
  places ablation:
    <<: *places
    methods: [tred, tred-]
  places sweep: &sweep
    <<: *places
    targets: [Indoor-67, Stanford Dogs]
    methods: [none, delta, features, tred]
    alpha_scales: [0.1, 1, 10, 100]
  imagenet sweep:
    <<: *sweep
    sources: [imagenet-resnet101]
    targets: [Stanford Cars]

tables:
  table1: {kind: risks, experiments: [imagenet]}
  table2:
    experiments: [imagenet, places, food]
    targets: [CUB-200-2011, Stanford Dogs, Stanford Cars, Flowers-102, Indoor-67, Textures,
              Oxford Pets, Food-101]
    published:
      - {target: CUB-200-2011, values: {none: 79.31}}
      - {target: Stanford Dogs, values: {none: 84.47}}
      - {target: Stanford Cars, values: {none: 88.62}}
      - {target: Flowers-102, values: {none: 89.43}}
      - {target: Indoor-67, values: {none: 82.20}}
      - {target: Textures, values: {none: 68.32}}
      - {target: Oxford Pets, values: {none: 93.75}}
      - {target: Food-101, spc: 30, values: {none: 63.48}}
      - {target: Food-101, spc: 150, values: {none: 77.45}}
      - values: {none: 80.78, l2: 80.75, bss: 81.11, l2sp: 82.05, at: 81.86, delta: 82.50}
  table3: {experiments: [rates]}
  table4:
    kind: ablation
    experiments: [imagenet ablation, places ablation]
    probe: [ImageNet, Tiny ImageNet]
    published: # their source columns are for all of ImageNet
      - target: Flowers-102
        values: {tred: 91.34, tred-: 89.79,
                 tred source: 71.23, tred- source: 69.73, untouched source: 75.99}
      - target: CUB-200-2011
        values: {tred: 82.07, tred-: 78.84,
                 tred source: 72.65, tred- source: 70.11, untouched source: 75.99}

figures:
  fig1: {kind: diagram, experiments: [imagenet]}
  fig2: {kind: gains, experiments: [rates]}
  fig3: {kind: attention, experiments: [imagenet], targets: [CUB-200-2011, Stanford Cars]}
  fig4: {kind: embedding, experiments: [imagenet, places], targets: [Flowers-102, Indoor-67]}
  fig5: {kind: spectrum, experiments: [imagenet], targets: [Stanford Cars, CUB-200-2011]}
  fig6:
    kind: alpha_sweep
    experiments: [places sweep, imagenet sweep]
    targets: [Indoor-67, Stanford Cars, Stanford Dogs]
  disentangler: {kind: losses, experiments: [imagenet], targets: [CUB-200-2011, Flowers-102]}
