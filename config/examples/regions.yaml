# yaml-language-server: $schema=../schema.json
# Which operators grow with the model's width. Five sizes are the fewest that give models.
studies:
  nmt-width:
    workload: nmt-torch
    scale: hidden_size
    scaling: size
    parameters:
      hidden_size: [32, 64, 128, 256, 512]
      steps: 10
    profile: true
    regions: {min_share: 0.001}
    resources: {mem: 3G, time: 10m}
