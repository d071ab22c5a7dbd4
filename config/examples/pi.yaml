# yaml-language-server: $schema=../schema.json
# What a program uses, and what to request for it: see docs/usage.md. `python3` must have NumPy, as
# it has once .venv is activated. For the GPU studies, name a Python with PyTorch under `python:`.
studies:
  # Hungry takes 17 bytes a trial. Under Slurm its largest point runs out, and goes again with more.
  # Then: scalestudy recommend pi-memory --configfile config/examples/pi.yaml
  pi-memory:
    command: python3 config/examples/pi.py --mode {mode} --trials {trials}
    scale: trials
    scaling: size
    parameters:
      mode: [frugal, hungry]
      trials: [1e7, 2e7, 4e7, 8e7]
    metric: &time {kind: time, pattern: 'Time: (\S+)s'}
    predict: [4e8]
    resources: {time: 2m, mem: 1G, max_mem: 4G}

  pi-threads:
    command: python3 config/examples/pi.py --threads {threads}
    scale: threads
    scaling: strong
    parameters:
      threads: [1, 2, 4, 8]
    metric: *time
    resources: {time: 2m, mem: 1G}

  pi-cpu-or-gpu:
    command: python3 config/examples/pi.py --gpus {gpus} --trials 1000000000 --chunk {chunk}
    launch: once
    scale: gpus
    scaling: compare
    parameters:
      gpus: [0, 1, 2]
    derived:
      chunk: 100000000 if gpus else 100000
      threads: max(gpus, 1)
    metric: *time
    repetitions: 2
    resources: {time: 5m, mem: 4G}

  # figures/usage.png shows the GPU's utilization rise with the chunk.
  pi-chunk-gpus:
    command: python3 config/examples/pi.py --gpus 1 --trials 20000000000 --chunk {chunk}
    launch: once
    scale: chunk
    scaling: size
    parameters:
      gpus: 1
      chunk: [1e5, 1e6, 1e7, 1e8]
    metric: *time
    resources: {time: 10m, mem: 4G}
