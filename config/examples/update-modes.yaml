# yaml-language-server: $schema=../schema.json
# How the replicas share their weights. `independent` ones never talk, which is the ceiling that
# the hardware allows. Points that do not fit the machine are skipped, so on a laptop only the
# first two studies run.
studies:
  updates-torch: &on-cpus
    workload: nmt-torch
    scale: replicas
    scaling: weak
    parameters:
      replicas: [1, 2, 4, 8]
      variable_update: [independent, parameter_server, replicated]
    derived: {mem_gb: 1 + replicas}
    resources: {mem: "{mem_gb}G", time: 10m}
  updates-tensorflow:
    <<: *on-cpus
    workload: nmt-tensorflow

  # The published batch size and gradient repacking (config/data/README.md).
  updates-torch-gpus: &on-gpus
    workload: nmt-torch
    scale: gpus
    scaling: weak
    parameters:
      gpus: [1, 2, 4, 8]
      variable_update: [independent, parameter_server, replicated]
      all_reduce: nccl
      gradient_repacking: 4
      threads: 4
      batch_size: 360
      hidden_size: 512
      layers: 4
      vocabulary_size: 32000
      steps: 100
      warmup_steps: 10
      # source_text: wmt14/train.tok.clean.bpe.32000.en
      # target_text: wmt14/train.tok.clean.bpe.32000.de
    derived: {mem_gb: 8 * gpus}
    resources: {mem: "{mem_gb}G", time: 15m}
    plot: {x_label: GPUs}
  updates-tensorflow-gpus:
    <<: *on-gpus
    workload: nmt-tensorflow
