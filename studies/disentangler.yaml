# Does disentangling help, and with which design? See docs/disentangler.md.
# It needs the first 30 species of CUB-200-2011 as train and test class folders.
name: disentangler

datasets:
  birds: {path: data/birds}
  flowers:
    catalogue: flowers102
    classes: [001, 002, 003, 004, 005, 006, 007, 008, 009, 010, 011, 012, 013, 014, 015,
              016, 017, 018, 019, 020, 021, 022, 023, 024, 025, 026, 027, 028, 029, 030]
    limit: 30

experiments:
  # The choice is scored on the training images that each subset leaves unused.
  choice: &choice
    sources: [resnet18.tv_in1k]
    targets: [birds]
    spc: [3]
    score_on: unused
    methods: [features, tred]
    alpha: {features: 3, tred: 3}
    seeds: 8
    recipe: # at 200 px the last map is 7 × 7
      {epochs: 6, batch_size: 10, lr: 0.02, backbone_lr: 0.005, schedule: cosine,
       frozen_stages: 2, image_size: 200, precision: bfloat16, crop: true, flip: true,
       balance: false}
    disentangler: {design: spatial-gate}
  gain: {<<: *choice, disentangler: {design: gain}}
  spatial gain: {<<: *choice, disentangler: {design: spatial-gain}}
  plain: {<<: *choice, methods: [none]}

tables:
  designs: {experiments: [choice, gain, spatial gain, plain]}

figures: {}
