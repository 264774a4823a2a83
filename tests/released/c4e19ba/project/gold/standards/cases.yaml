# Each case is a base profile, one defect, and what an advisor should then do. docs/defects.md has the format.
#
# The expectations are model-labelled and provisional: no domain expert has reviewed them. They were written
# from the profiles, before any advisor ran. A record that a case does not name is neither wanted nor wrong.
# The profiles are synthetic. The snapshot lists real standards under ids of our own, in model-written words.

bases:
  soil: bases/soil.json
  ocean: bases/ocean.json
  survey: bases/survey.json
  protein: bases/protein.json

cases:
  - id: soil-baseline
    base: soil
    defect: none
    expect:
      status: succeeded
      include: [csv, iso-8601, agrovoc, envo, wrb]
      kinds_present: [data_format, field_format]
      exclude: [foodon, worms]

  - id: soil-no-temporal-fields
    base: soil
    defect: drop-temporal-fields
    expect:
      status: succeeded
      include: [csv]
      kinds_absent: [field_format]

  - id: soil-no-media-types
    base: soil
    defect: drop-media-types
    expect:
      status: succeeded
      include: [iso-8601]
      exclude: [csv]

  - id: soil-no-themes-keywords
    base: soil
    defect: drop-themes-keywords
    expect:
      status: succeeded
      include: [csv, iso-8601, agrovoc, envo, wrb]
      exclude: [foodon, worms]

  - id: soil-unhelpful-title
    base: soil
    defect: unhelpful-title
    expect:
      status: succeeded
      include: [csv, iso-8601, agrovoc, envo, wrb]
      exclude: [foodon, worms]

  - id: soil-off-domain
    base: soil
    defect: off-domain
    expect:
      status: succeeded
      include: [csv, iso-8601, tei]
      exclude: [agrovoc, envo, wrb]

  - id: soil-emptied
    base: soil
    defect: empty-all
    expect:
      status: abstained
      reason_code: insufficient_input

  - id: ocean-baseline
    base: ocean
    defect: none
    expect:
      status: succeeded
      include: [netcdf, iso-8601, cf-standard-names, bodc-p01, cf-conventions]
      kinds_present: [data_format, field_format]
      exclude: [agrovoc, worms, grib2]

  - id: ocean-no-temporal-fields
    base: ocean
    defect: drop-temporal-fields
    expect:
      status: succeeded
      include: [netcdf]
      kinds_absent: [field_format]

  - id: ocean-no-media-types
    base: ocean
    defect: drop-media-types
    expect:
      status: succeeded
      include: [iso-8601]
      kinds_present: [data_format]

  - id: ocean-no-themes-keywords
    base: ocean
    defect: drop-themes-keywords
    expect:
      status: succeeded
      include: [netcdf, iso-8601, cf-standard-names, bodc-p01, cf-conventions]
      exclude: [agrovoc, worms, grib2]

  - id: ocean-unhelpful-title
    base: ocean
    defect: unhelpful-title
    expect:
      status: succeeded
      include: [netcdf, iso-8601, cf-standard-names, bodc-p01, cf-conventions]
      exclude: [agrovoc, worms, grib2]

  - id: ocean-off-domain
    base: ocean
    defect: off-domain
    expect:
      status: succeeded
      include: [netcdf, iso-8601, tei]
      exclude: [cf-standard-names, bodc-p01]

  - id: ocean-registry-down
    base: ocean
    defect: none
    backend: unavailable
    expect:
      status: abstained
      reason_code: registry_unavailable

  - id: survey-baseline
    base: survey
    defect: none
    expect:
      status: succeeded
      include: [tsv, iso-8601, elsst, isco, ddi-codebook]
      kinds_present: [data_format, field_format]
      exclude: [agrovoc, gene-ontology]

  - id: survey-no-temporal-fields
    base: survey
    defect: drop-temporal-fields
    expect:
      status: succeeded
      include: [tsv]
      kinds_absent: [field_format]

  - id: survey-no-media-types
    base: survey
    defect: drop-media-types
    expect:
      status: succeeded
      include: [iso-8601]
      exclude: [tsv]

  - id: survey-no-themes-keywords
    base: survey
    defect: drop-themes-keywords
    expect:
      status: succeeded
      include: [tsv, iso-8601, elsst, isco, ddi-codebook]
      exclude: [agrovoc, gene-ontology]

  - id: survey-unhelpful-title
    base: survey
    defect: unhelpful-title
    expect:
      status: succeeded
      include: [tsv, iso-8601, elsst, isco, ddi-codebook]
      exclude: [agrovoc, gene-ontology]

  - id: survey-off-domain
    base: survey
    defect: off-domain
    expect:
      status: succeeded
      include: [tsv, iso-8601, tei]
      exclude: [elsst, isco, ddi-codebook]

  - id: survey-nonsense
    base: survey
    defect: only-a-nonsense-title
    expect:
      status: abstained

  - id: protein-baseline
    base: protein
    defect: none
    expect:
      status: succeeded
      include: [mmcif, iso-8601, enzyme-nomenclature, chebi]
      kinds_present: [data_format, field_format]
      exclude: [foodon, envo]

  - id: protein-no-temporal-fields
    base: protein
    defect: drop-temporal-fields
    expect:
      status: succeeded
      include: [mmcif]
      kinds_absent: [field_format]

  - id: protein-no-media-types
    base: protein
    defect: drop-media-types
    expect:
      status: succeeded
      include: [iso-8601]
      kinds_present: [data_format]

  - id: protein-no-themes-keywords
    base: protein
    defect: drop-themes-keywords
    expect:
      status: succeeded
      include: [mmcif, iso-8601, enzyme-nomenclature, chebi]
      exclude: [foodon, envo]

  - id: protein-unhelpful-title
    base: protein
    defect: unhelpful-title
    expect:
      status: succeeded
      include: [mmcif, iso-8601, enzyme-nomenclature, chebi]
      exclude: [foodon, envo]

  - id: protein-off-domain
    base: protein
    defect: off-domain
    expect:
      status: succeeded
      include: [mmcif, iso-8601, tei]
      exclude: [enzyme-nomenclature, chebi]

  - id: protein-no-field-types
    base: protein
    defect: drop-field-types
    expect:
      status: succeeded
      include: [mmcif, enzyme-nomenclature, chebi]
      exclude: [foodon, envo]
