# yaml-language-server: $schema=../schema.json
# Thread pools and binding. runs.csv has the sizes and the affinity that each run ended up with.
studies:
  binding-torch:
    workload: nmt-torch
    scale: threads
    scaling: strong
    parameters:
      threads: [1, 2, 4, 8]
      thread_binding: [none, close]
    resources: {mem: 2G, time: 10m}

  # Under parameter_server, all of TensorFlow's replicas share one inter-op pool. A small one
  # flattens the curve, also when all the arithmetic is on GPUs. 0 is TensorFlow's own choice.
  pools-tensorflow:
    workload: nmt-tensorflow
    scale: replicas
    scaling: weak
    parameters:
      replicas: [1, 2, 4, 8]
      variable_update: parameter_server
      inter_op_threads: [1, 0]
      intra_op_threads: 1
    derived: {mem_gb: 1 + replicas}
    resources: {mem: "{mem_gb}G", time: 10m}

  pools-tensorflow-gpus:
    workload: nmt-tensorflow
    scale: gpus
    scaling: weak
    parameters:
      gpus: [1, 2, 4, 8]
      variable_update: parameter_server
      inter_op_threads: [2, 56]
      encoder: dynamic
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
