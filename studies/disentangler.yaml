# The evidence for the disentangler's defaults: see docs/disentangler.md.
# It needs the first 30 species of CUB-200-2011 and Flowers-102, as train and test class folders.
name: disentangler

datasets:
  birds: {path: data/birds}
  flowers:
    path: data/flowers
    classes: [001, 002, 003, 004, 005, 006, 007, 008, 009, 010, 011, 012, 013, 014, 015,
              016, 017, 018, 019, 020, 021, 022, 023, 024, 025, 026, 027, 028, 029, 030]

experiments:
  # The choice is scored on the training images that each subset leaves unused.
  controls: &birds
    sources: [resnet18.tv_in1k]
    targets: [birds]
    spc: [10]
    score_on: unused
    methods: [none, features]
    alpha: {features: 3, tred: 3, tred-: 3}
    seeds: 4
    recipe:
      {epochs: 12, batch_size: 32, lr: 0.01, image_size: 128, precision: bfloat16,
       crop: true, flip: true, balance: false}
  gate: &tred
    <<: *birds
    methods: [tred]
    disentangler: {design: gate, lambda_di: 0.1, lambda_re: 1, lambda_ce: 1}
  spatial gate:
    <<: *tred
    disentangler: {design: spatial-gate, lambda_di: 0.1, lambda_re: 1, lambda_ce: 1}
  residual:
    <<: *tred
    disentangler: {design: residual, lambda_di: 0.1, lambda_re: 1, lambda_ce: 1}
  free:
    <<: *tred
    disentangler: {design: free, lambda_di: 0.1, lambda_re: 1, lambda_ce: 1}
  weaker MMD:
    <<: *tred
    disentangler: {design: spatial-gate, lambda_di: 0.01, lambda_re: 1, lambda_ce: 1}
  stronger MMD:
    <<: *tred
    disentangler: {design: spatial-gate, lambda_di: 1, lambda_re: 1, lambda_ce: 1}
  weaker classifier:
    <<: *tred
    disentangler: {design: spatial-gate, lambda_di: 0.1, lambda_re: 1, lambda_ce: 0.1}

  # The confirmation, run once the choice was made. It steers nothing, so it may use test images.
  confirmation:
    <<: *birds
    targets: [flowers]
    score_on: test
    methods: [none, features, tred-, tred]
    seeds: 3

tables:
  designs: {experiments: [controls, gate, spatial gate, residual, free]}
  loss_weights: {experiments: [spatial gate, weaker MMD, stronger MMD, weaker classifier]}
  confirmation: {experiments: [confirmation]}

figures: {}
