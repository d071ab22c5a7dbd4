# yaml-language-server: $schema=../schema.json
# The translation model on 1 to 8 GPUs, one replica each: with all-reduce, and with replicas that
# never talk, which is the ceiling that the hardware allows.
studies:
  nmt-gpus:
    workload: nmt-torch
    scale: gpus
    scaling: weak
    parameters:
      gpus: [1, 2, 4, 8]
      variable_update: [independent, replicated]
      threads: 2
      batch_size: 360
      hidden_size: 512
      layers: 4
      vocabulary_size: 32000
      steps: 100
      warmup_steps: 10
    resources: {mem: 24G, time: 15m}
    plot: {x_label: GPUs}
