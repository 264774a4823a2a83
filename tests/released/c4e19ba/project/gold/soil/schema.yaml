# The target of the soil study, and the default of `leadline diff`. docs/diff.md explains every field.
version: 1
name: soil moisture

key: [datetime_UTC, site_id, depth_m, replicate]
tolerance: {absolute: 1.0e-6, relative: 1.0e-6}
sentinels: [-9999, -99999, -999999]  # not -999, which is an ordinary water potential

columns:
  datetime_UTC:
    type: timestamp
    description: When the value was measured, in UTC
    required: true
    subscore: datetime
  site_id:
    type: text
    description: The site's name, as in the location table
    required: true
  depth_m:
    type: number
    description: Metres below the surface
    range: [0, 100]
    tolerance: {absolute: 1.0e-6}
    subscore: depth
  replicate:
    type: number
    description: Tells apart the values of one time, site and depth; counts from 1
  is_timeseries:
    type: boolean
    description: True for repeated readings of a fixed sensor
  interval_min:
    type: number
    description: Minutes since the series' previous reading
    range: [0, 1.0e+6]
    optional: true
  volumetric_water_content_m3_m3:
    type: number
    description: Cubic metres of water per cubic metre of soil
    range: [0, 1]
    measurement: true
    subscore: units
  gravimetric_water_content_gH2O_gs:
    type: number
    description: Grams of water per gram of dry soil
    range: [0, 10]
    measurement: true
    subscore: units
  water_potential_kPa:
    type: number
    description: Kilopascals, zero or negative
    range: [-1.0e+6, 0]
    measurement: true
    subscore: units

locations:
  key: [site_id]
  tolerance: {absolute: 5.0e-5}  # degrees; about 5 m
  columns:
    site_id: {type: text, required: true}
    latitude: {type: number, description: WGS84 degrees north, range: [-90, 90], subscore: coordinates}
    longitude: {type: number, description: WGS84 degrees east, range: [-180, 180], subscore: coordinates}
    source_dataset_id: {type: text, optional: true}
    qc_flag:
      type: text
      vocabulary:
        d1: The depth stands for a range of depths
        g1: The coordinates come from the location registry
        g2: No coordinates were found

mapping:
  categories:
    datetime: datetime_UTC
    site_id: site_id
    depth: depth_m
    replicate: replicate
    latitude: latitude
    longitude: longitude
    volumetric_water_content: volumetric_water_content_m3_m3
    gravimetric_water_content: gravimetric_water_content_gH2O_gs
    soil_water_potential: water_potential_kPa
  absent: absent
  # A rule may list its types under `transformation_types`. If it does not, these cues read them off its prose.
  transformations:
    absent:
      description: The source has no such value, so the column stays null
      cues:
        - '\b(populate|fill)\w* (it )?with (na|nan|null|missing)\b'
        - '\b(left|leave|set to) (it )?(as )?(na|nan|null|missing|empty)\b'
      overrides: [constant, copy]
    copy:
      description: A source column is taken as it is
      cues: ['\brenam', '\bdirect(ly)?\b', '\bcop(y|ied)\b', '\bas[- ]is\b']
    constant:
      description: One value fills the column
      cues: ['\b(populate|fill)\w* with\b', '\bconstant\b', '\bassign (fixed|nominal|replicate\W+\d|\w+ ?=)']
    parse_time:
      description: Dates or times are parsed and put in UTC
      cues: ['\butc\b', '\biso[- ]?8601\b', '\btime ?zone\b']
      overrides: [extract, copy]
    extract:
      description: The value is cut out of a column name, a file name or other text
      cues: ['\bpars(e|ed|ing)\b', '\bextract\w* \w+ from\b', '\bsuffix\b', '\bfile ?(name|stem)\b']
    lookup:
      description: The value comes from another table
      cues: ['\blook(ed|s)?[- ]?up\b', '\bjoin', '\bmerge\b']
    recode:
      description: Each source value is replaced through a fixed list
      cues: ['\bmap\b', '\brecod']
    combine:
      description: Several source values make one
      cues: ['\bconcatenat', '\bconstruct\b', '\bbuild\b', '\bmidpoint\b', '\bcomput(e|ed)\b']
    enumerate:
      description: Rows or sensors are numbered within a group
      cues: ['\bincrement\b', '\benumerat', '\bassign (\w+ )?integer\b', '\bcumcount\b']
    reshape:
      description: Wide columns become long rows
      cues: ['\bwide\b.*\blong\b', '\bmelt', '\b(un)?pivot']
      overrides: [copy]
    filter:
      description: Rows are left out
      cues: ['\bfilter', '\bdrop', '\bexclud', '\bretain']
    scale:
      description: The unit changes by a factor
      cues: ['\b(divid|multipl)\w* (\w+ ){0,4}by\b', '\b(percent|cm|mm|mpa|hpa) to\b']
      overrides: [copy]
    reproject:
      description: Coordinates move to WGS84
      cues: ['\breproject', '\bepsg:\d+.* to epsg']
