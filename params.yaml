# The studies that `dvc repro` runs, with the values that an experiment varies.
# Each entry overlays conf/study/NAME.yaml: dvc exp run -S studies.climate.release=v1
studies:
  climate:
    release: v2
    repeats: 1
  beam:
    repeats: 1
  standards:
    repeats: 1
  soil:
    repeats: 1
