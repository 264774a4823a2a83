version: 1
name: bird counts
key: [date, site, species]
columns:
  date: {type: timestamp, description: The day of the count, required: true}
  site: {type: text, description: As the package spells it, required: true}
  species: {type: text, description: The English name in lower case, required: true}
  count: {type: integer, description: Birds seen or heard, range: [0, 100000], measurement: true}
  duration_min: {type: number, description: How long the count took in minutes, optional: true}

mapping:
  categories: {date: date, site: site, species: species, count: count, duration: duration_min}
  transformations:
    copy: {description: A source column is taken as it is}
    parse_time: {description: Dates are parsed}
    scale: {description: The unit changes by a factor}
    reshape: {description: Wide columns become long rows}

# The bundle's own fields. Each is scored under its name.
curation:
  fields:
    layout:
      type: text
      vocabulary: {long: A row for each species, wide: A column for each species}
      bears_on: [rows]
    timed:
      type: boolean
      description: The package says how long each count took
      bears_on: [duration_min]
