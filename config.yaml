# The default study: what digits 0 to 4 teach about digits 5 to 9.
# Every key is explained in docs/study-file.md.
name: digits

datasets:
  digits 0-4: {catalogue: digits, classes: [0, 1, 2, 3, 4]}
  digits 5-9: {catalogue: digits, classes: [5, 6, 7, 8, 9]}

sources:
  own:
    model: wrn-10-1
    pretrain:
      dataset: digits 0-4
      nets: 1
      checkpoint_every: 2
      recipe: {epochs: 6, batch_size: 32, lr: 0.1, weight_decay: 1e-3, image_size: 12}

experiments:
  main: &main
    sources: [own]
    checkpoints: [best]
    targets: [digits 5-9]
    spc: [15, 30]
    methods: [none, scratch, probe, l2, bss, l2sp, features, tred]
    alpha: {l2: 5e-4, bss: 1e-3, l2sp: 0.01} # the others' are cross-validated
    seeds: 6
    folds: 2
    drop_losers: true
    recipe: {epochs: 16, batch_size: 20, lr: 0.05, schedule: cosine}

  # Shares its fits at the chosen alpha with `main`, so they are run once.
  robustness:
    <<: *main
    spc: [15]
    methods: [none, l2sp, features, tred]
    alpha_scales: [0.1, 1, 10]

  epochs:
    <<: *main
    checkpoints: all
    spc: [15]
    methods: [none]

tables:
  table2: {experiments: [main]}

figures:
  fig1: {kind: diagram, experiments: [main]}
  fig2: {kind: gains, experiments: [main]}
  fig3: {kind: attention, experiments: [main]}
  fig4: {kind: embedding, experiments: [main]}
  fig5: {kind: spectrum, experiments: [main]}
  fig6: {kind: alpha_sweep, experiments: [robustness]}
  disentangler: {kind: losses, experiments: [main]}
  source_epochs: {kind: source_epochs, experiments: [epochs]}
