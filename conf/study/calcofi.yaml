# The CalCOFI benchmark: 1,080 paid trials on the public release. docs/calcofi.md has the steps.
# For a mirror, add: study.releases.mirror=URL release=mirror
kind: readiness
title: Can agents answer questions on the CalCOFI record?
subject: >-
  The question is about observations by CalCOFI (California Cooperative Oceanic Fisheries Investigations) and its
  partners. "Bottle" means the CalCOFI hydrographic bottle database, interpolated depths included; leave out values
  with its quality codes 8 and 9. "Bongo net" means a sorted net of type CB in the NOAA SWFSC ichthyoplankton data.
  A "station visit" is one station on one cruise, however each provider spells that cruise or its ship. Lines,
  stations and depths are meant exactly as written. Years and months are those of the sample's own date, and ranges
  include both ends.
questions: gold/calcofi/questions.yml
traps: gold/calcofi/traps.md
notes: gold/calcofi/notes.yml
releases:  # The last gives the references.
  v2026.10.21: https://storage.googleapis.com/calcofi-db/ducklake/releases/v2026.10.21/catalog.json
  v2026.11.09: https://storage.googleapis.com/calcofi-db/ducklake/releases/v2026.11.09/catalog.json
release: v2026.11.09
raw_network:
  # Set it to the day of your run. It is in each raw trial's key, so a new date buys them again.
  as_of: "2026-12-25"
  # Not calcofi.io, storage.googleapis.com, GitHub or Zenodo, which serve the release and its code.
  allow:
    - calcofi.org  # Bottles and CTD casts
    - "*.calcofi.org"
    - "*.pfeg.noaa.gov"  # ERDDAP: ichthyoplankton and bottles
    - www.ncei.noaa.gov  # Carbonate chemistry
    - www.nodc.noaa.gov
    - oceaninformatics.ucsd.edu  # ZooScan
    - ccelter.ucsd.edu
    - cce.lternet.edu
    - portal.edirepository.org
    - pasta.lternet.edu
    - library.ucsd.edu
    - www.marinespecies.org  # Taxonomy
    - doi.org

models:
  - {model: haiku-5-5}
  - {model: sonnet-5-5, effort: low}
  - {model: sonnet-5-5}
  - {model: opus-5-5, effort: medium}
  - {model: opus-5-5, effort: high}
conditions: [closed, raw, release]
repeats: 3
