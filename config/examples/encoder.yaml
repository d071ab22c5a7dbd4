# yaml-language-server: $schema=../schema.json
# One fused kernel for the encoder's LSTM, against a loop over the words. The decoder loops in both.
studies:
  encoder-torch: &on-cpus
    workload: nmt-torch
    scale: replicas
    scaling: weak
    parameters:
      replicas: [1, 2, 4, 8]
      encoder: [fused, dynamic]
      decoder: dynamic
    derived: {mem_gb: 1 + replicas}
    resources: {mem: "{mem_gb}G", time: 10m}
  encoder-tensorflow:
    <<: *on-cpus
    workload: nmt-tensorflow

  encoder-torch-gpus: &on-gpus
    workload: nmt-torch
    scale: gpus
    scaling: weak
    parameters:
      gpus: [1, 2, 4, 8]
      encoder: [fused, dynamic]
      decoder: dynamic
      variable_update: parameter_server
      threads: 4
      batch_size: 360
      hidden_size: 512
      layers: 4
      vocabulary_size: 32000
      steps: 100
      warmup_steps: 10
    derived: {mem_gb: 8 * gpus}
    resources: {mem: "{mem_gb}G", time: 15m}
    plot: {x_label: GPUs}
  encoder-tensorflow-gpus:
    <<: *on-gpus
    workload: nmt-tensorflow
