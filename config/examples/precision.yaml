# yaml-language-server: $schema=../schema.json
# What each precision gains over fp32, and what it does to the loss: see precision.csv and
# figures/precision.pdf. A CPU without 16-bit arithmetic is slower in fp16 and bf16.
studies:
  precision-torch: &on-a-cpu
    workload: cnn-torch
    scale: precision
    scaling: compare
    parameters:
      precision: [fp32, fp64, tf32, bf16, fp16] # tf32 is skipped without a GPU
      image_size: 16
      channels: 16
    resources: {mem: 2G, time: 10m}
  precision-tensorflow:
    <<: *on-a-cpu
    workload: cnn-tensorflow

  # Tensor Cores want sizes that are multiples of 8.
  precision-torch-gpus: &on-gpus
    workload: cnn-torch
    scale: gpus
    scaling: weak
    parameters:
      gpus: [1, 2, 4, 8]
      precision: [fp32, fp64, tf32, bf16, fp16]
      threads: 4
      batch_size: 256
      image_size: 64
      channels: 128
      classes: 128
      learning_rate: 0.0002
      steps: 100
      warmup_steps: 10
    derived: {mem_gb: 8 * gpus}
    resources: {mem: "{mem_gb}G", time: 15m}
    plot: {x_label: GPUs}
  precision-tensorflow-gpus:
    <<: *on-gpus
    workload: cnn-tensorflow
