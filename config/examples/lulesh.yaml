# yaml-language-server: $schema=../schema.json
# Caliper profiles of LULESH on 1 to 512 ranks, by the authors of LLNL/hatchet-tutorial. Copy that
# repository's lulesh-annotation-profile-*.json into a folder named lulesh first.
studies:
  lulesh:
    profiles: lulesh/lulesh-annotation-profile-{replicas}core*.json
    scale: replicas
    scaling: weak
    exclude: [{replicas: 1, reason: built without MPI}]
    regions: {target: 32768}
    plot: {x_label: MPI ranks}
