# Model-written questions and SQL. `subject` in conf/study/calcofi.yaml defines their terms for the agent.
# No release is named, so the study's last gives the references. docs/calcofi.md says how each was checked.
questions:
- id: R1
  tier: retrieval
  kind: number
  tol: {abs: 0.02}
  text: What is the highest bottle temperature (deg C) at any station and depth on line 90.0 in 2006?
  sql: |-
    select max(value) from obs_env
    where dataset_key = 'calcofi_bottle' and measurement_type = 'temperature' and qual_ok
      and site_key like '090.0 %' and year = 2006
- id: R2
  tier: retrieval
  kind: number
  tol: {rel: 0.02}
  text: How many casts does the bottle database hold for line 86.7 in the years 1996 to 1999?
  sql: |-
    select count(*) from sample
    where dataset_key = 'calcofi_bottle' and sample_type = 'cast'
      and site_key like '086.7 %' and year(datetime) between 1996 and 1999
- id: R3
  tier: retrieval
  kind: number
  tol: {rel: 0.02}
  text: >-
    Line 81.8, station 46.9 lies in the Santa Barbara Basin. What is the mean of its bottle oxygen values (ml/L) at
    400 m in the years 2005 to 2014?
  sql: |-
    select avg(value) from obs_env
    where dataset_key = 'calcofi_bottle' and measurement_type = 'oxygen_ml_l' and qual_ok
      and site_key = '081.8 046.9' and depth_min_m = 400 and year between 2005 and 2014
- id: R4
  tier: retrieval
  kind: number
  tol: {rel: 0.02}
  text: >-
    How many eggs of Pacific sardine (Sardinops sagax) were counted in the bongo nets of line 80.0 in the years 1996
    to 2001? Add up the raw counts, without standardizing them.
  sql: |-
    select sum(value) from obs_bio join taxon using (taxon_key)
    where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance' and tow_type = 'CB'
      and scientific_name = 'Sardinops sagax' and life_stage = 'egg'
      and site_key like '080.0 %' and year between 1996 and 2001
- id: R5
  tier: retrieval
  kind: number
  tol: {rel: 0.02}
  text: How many PRPOOS net tows from line 90.0 in the years 2011 to 2016 are in the CCE-LTER ZooScan database?
  sql: |-
    select count(*) from sample
    where dataset_key = 'cce-lter_zooscan' and site_key like '090.0 %' and year(datetime) between 2011 and 2016
- id: R6
  tier: retrieval
  kind: number
  tol: {abs: 1}
  text: >-
    In the CalCOFI carbonate chemistry data (NCEI accession 0301029), what is the mean total alkalinity (umol/kg) of
    the samples from 100 m to 300 m deep in the years 2012 to 2015? Leave out values flagged questionable or bad.
  sql: |-
    select avg(value) from obs_env
    where dataset_key = 'calcofi_dic' and measurement_type = 'alkalinity' and qual_ok
      and depth_min_m between 100 and 300 and year between 2012 and 2015
- id: R7
  tier: retrieval
  kind: number
  tol: {rel: 0.01}
  text: What is the mean of the bottle silicate values (umol/L) at 150 m on line 76.7 in the years 2001 to 2008?
  sql: |-
    select avg(value) from obs_env
    where dataset_key = 'calcofi_bottle' and measurement_type = 'silicate' and qual_ok
      and site_key like '076.7 %' and depth_min_m = 150 and year between 2001 and 2008
- id: R8
  tier: retrieval
  kind: number
  tol: {rel: 0.02}
  text: >-
    What is the largest raw count of Pacific hake (Merluccius productus) larvae in one bongo net on line 83.3 in the
    years 2000 to 2012?
  sql: |-
    select max(larvae) from (
      select sum(value) as larvae from obs_bio join taxon using (taxon_key)
      where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance' and tow_type = 'CB'
        and scientific_name = 'Merluccius productus' and life_stage = 'larva'
        and site_key like '083.3 %' and year between 2000 and 2012
      group by sample_key)

- id: I1
  tier: integration
  kind: number
  tol: {abs: 0.02}
  text: >-
    Of the bongo nets on lines 80.0 and 90.0 in 2005, one has the highest raw count of northern anchovy (Engraulis
    mordax) eggs. What was the bottle temperature (deg C) at 10 m on that station visit? Average it if there are several.
  sql: |-
    with richest as (
      select cruise_key, site_key from obs_bio join taxon using (taxon_key)
      where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance' and tow_type = 'CB'
        and scientific_name = 'Engraulis mordax' and life_stage = 'egg'
        and site_key[:5] in ('080.0', '090.0') and year = 2005
      group by sample_key, cruise_key, site_key order by sum(value) desc limit 1)
    select avg(value) from obs_env join richest using (cruise_key, site_key)
    where dataset_key = 'calcofi_bottle' and measurement_type = 'temperature' and qual_ok and depth_min_m = 10
- id: I2
  tier: integration
  kind: number
  tol: {rel: 0.02}
  text: >-
    How many station visits on lines 80.0 and 90.0 in the years 2008 to 2010 have all three of a bottle cast, a bongo
    net and a tow in the CCE-LTER ZooScan database?
  sql: |-
    select count(*) from (
      select cruise_key, site_key from sample
      where site_key[:5] in ('080.0', '090.0') and year(datetime) between 2008 and 2010 and cruise_key is not null
      group by all
      having bool_or(dataset_key = 'calcofi_bottle' and sample_type = 'cast')
        and bool_or(dataset_key = 'swfsc_ichthyo' and sample_type = 'net' and tow_type = 'CB')
        and bool_or(dataset_key = 'cce-lter_zooscan'))
- id: I3
  tier: integration
  kind: number
  tol: {abs: 1}
  text: >-
    Take the station visits on lines 80.0 and 90.0 in the years 2000 to 2008 that have a bottle temperature at 10 m.
    Of all the Pacific sardine (Sardinops sagax) eggs in their bongo nets (raw counts), what percentage came from
    visits whose mean temperature at 10 m was below 13.5 deg C?
  sql: |-
    with water as (
      select cruise_key, site_key, avg(value) as temperature from obs_env
      where dataset_key = 'calcofi_bottle' and measurement_type = 'temperature' and qual_ok and depth_min_m = 10
      group by all)
    select 100 * sum(value * (temperature < 13.5)::int) / sum(value)
    from obs_bio join taxon using (taxon_key) join water using (cruise_key, site_key)
    where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance' and tow_type = 'CB'
      and scientific_name = 'Sardinops sagax' and life_stage = 'egg'
      and site_key[:5] in ('080.0', '090.0') and year between 2000 and 2008
- id: I4
  tier: integration
  kind: number
  tol: {rel: 0.05}
  text: >-
    On some station visits on lines 86.7 and 93.3 in the years 2000 to 2008, the bongo nets held eggs of both northern
    anchovy (Engraulis mordax) and Pacific sardine (Sardinops sagax). Take the mean bottle chlorophyll-a at 10 m of
    each such visit that has any. What is the median of those values (ug/L)?
  sql: |-
    with shared as (
      select cruise_key, site_key from obs_bio join taxon using (taxon_key)
      where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance' and tow_type = 'CB'
        and scientific_name in ('Engraulis mordax', 'Sardinops sagax') and life_stage = 'egg' and value > 0
        and site_key[:5] in ('086.7', '093.3') and year between 2000 and 2008
      group by all having count(distinct scientific_name) = 2)
    select median(chlorophyll) from (
      select avg(value) as chlorophyll from obs_env join shared using (cruise_key, site_key)
      where dataset_key = 'calcofi_bottle' and measurement_type = 'chlorophyll_a' and qual_ok and depth_min_m = 10
      group by cruise_key, site_key)
- id: I5
  tier: integration
  kind: number
  tol: {rel: 0.03}
  text: >-
    Take the station visits in 2013 that have a value of dissolved inorganic carbon, whatever its flag, in the CalCOFI
    carbonate chemistry data (NCEI accession 0301029). What is the mean of all their bottle nitrate values (umol/L) at 50 m?
  sql: |-
    with carbon as (
      select distinct cruise_key, site_key from obs_env
      where dataset_key = 'calcofi_dic' and measurement_type = 'dic' and isfinite(value) and year = 2013)
    select avg(value) from obs_env join carbon using (cruise_key, site_key)
    where dataset_key = 'calcofi_bottle' and measurement_type = 'nitrate' and qual_ok and depth_min_m = 50
- id: I6
  tier: integration
  kind: text
  text: >-
    Among the cruises of the years 2003 to 2005, which had the highest mean bottle temperature at 30 m on line 93.3?
    Answer with the full name of its ship, not with a code.
  sql: |-
    select ship_name from obs_env join (select cruise_key, ship_name from cruise) using (cruise_key)
    where dataset_key = 'calcofi_bottle' and measurement_type = 'temperature' and qual_ok
      and site_key like '093.3 %' and depth_min_m = 30 and year between 2003 and 2005
    group by cruise_key, ship_name order by avg(value) desc limit 1
- id: I7
  tier: integration
  kind: number
  tol: {rel: 0.03}
  text: >-
    How many lanternfish larvae were counted in the bongo nets of line 90.0 in 2007? Add up the raw counts of every
    taxon that the World Register of Marine Species puts in the family Myctophidae, also those identified only to
    genus or family.
  sql: |-
    select sum(value) from obs_bio join taxon using (taxon_key)
    where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance' and tow_type = 'CB'
      and 'Myctophidae' in (family, scientific_name) and life_stage = 'larva'
      and site_key like '090.0 %' and year = 2007

# A1, A2 and A6 hold the zero-catch trap: a net that caught nothing has no row in obs_bio.
- id: A1
  tier: analysis
  kind: number
  tol: {rel: 0.03}
  text: >-
    What is the mean number of Pacific sardine (Sardinops sagax) eggs under 10 m^2 of sea surface, over all the bongo
    nets of lines 80.0 and 90.0 in March to May of the years 2000 to 2006? A net's value is its count times its
    standard haul factor, divided by the fraction sorted.
  sql: |-
    with catch as (
      select sample_key, sum(density_per_10m2) as density from obs_bio join taxon using (taxon_key)
      where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance'
        and scientific_name = 'Sardinops sagax' and life_stage = 'egg'
      group by all)
    select avg(coalesce(density, 0)) from sample left join catch using (sample_key)
    where dataset_key = 'swfsc_ichthyo' and sample_type = 'net' and tow_type = 'CB'
      and site_key[:5] in ('080.0', '090.0') and month(datetime) between 3 and 5
      and year(datetime) between 2000 and 2006
- id: A2
  tier: analysis
  kind: number
  tol: {abs: 1}
  text: >-
    What percentage of the bongo nets on line 93.3 in January to April of the years 1985 to 1994 held at least one egg
    of northern anchovy (Engraulis mordax)?
  sql: |-
    with catch as (
      select distinct sample_key, true as caught from obs_bio join taxon using (taxon_key)
      where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance'
        and scientific_name = 'Engraulis mordax' and life_stage = 'egg' and value > 0)
    select 100 * count(caught) / count(*) from sample left join catch using (sample_key)
    where dataset_key = 'swfsc_ichthyo' and sample_type = 'net' and tow_type = 'CB'
      and site_key like '093.3 %' and month(datetime) <= 4 and year(datetime) between 1985 and 1994
- id: A3
  tier: analysis
  kind: number
  tol: {abs: 1.5}
  text: >-
    For each station visit on line 90.0 in the years 2000 to 2012, find the shallowest depth with a bottle oxygen
    value below 1.5 ml/L. Do not interpolate, and skip visits that have none. Average these depths by year, and fit a
    least-squares line to the yearly means. What is its slope in metres per decade (negative if the depth gets shallower)?
  sql: |-
    with visits as (
      select min(year) as year, min(depth_min_m) as depth from obs_env
      where dataset_key = 'calcofi_bottle' and measurement_type = 'oxygen_ml_l' and qual_ok and value < 1.5
        and site_key like '090.0 %' and year between 2000 and 2012
      group by cruise_key, site_key)
    select 10 * regr_slope(depth, year) from (select year, avg(depth) as depth from visits group by year)
- id: A4
  tier: analysis
  kind: number
  tol: {abs: 0.05}
  text: >-
    Let a station visit's stratification be its mean bottle temperature at 10 m minus that at 100 m. Take the visits
    on line 83.3 that have both. What is their mean stratification in the years 2014 to 2015, minus that in the years
    2010 to 2013 (deg C)?
  sql: |-
    with visits as (
      select min(year) as year,
        avg(value) filter (depth_min_m = 10) - avg(value) filter (depth_min_m = 100) as stratification
      from obs_env
      where dataset_key = 'calcofi_bottle' and measurement_type = 'temperature' and qual_ok
        and site_key like '083.3 %' and year between 2010 and 2015
      group by cruise_key, site_key)
    select avg(stratification) filter (year >= 2014) - avg(stratification) filter (year <= 2013) from visits
- id: A5
  tier: analysis
  kind: number
  tol: {abs: 0.01}
  text: >-
    For each station visit on line 76.7 in the years 2010 to 2017, take the mean bottle temperature and the mean
    bottle chlorophyll-a at 20 m. Over the visits that have both, with chlorophyll above zero, what is the Pearson
    correlation between the temperature and the logarithm of the chlorophyll?
  sql: |-
    with visits as (
      select avg(value) filter (measurement_type = 'temperature') as temperature,
        avg(value) filter (measurement_type = 'chlorophyll_a') as chlorophyll
      from obs_env
      where dataset_key = 'calcofi_bottle' and qual_ok
        and site_key like '076.7 %' and depth_min_m = 20 and year between 2010 and 2017
      group by cruise_key, site_key)
    select corr(temperature, ln(chlorophyll)) from visits where chlorophyll > 0
- id: A6
  tier: analysis
  kind: number
  tol: {rel: 0.05}
  text: >-
    Take the mean number of northern anchovy (Engraulis mordax) larvae under 10 m^2 of sea surface, over all the bongo
    nets of lines 86.7 and 90.0. What is that mean for the years 2003 to 2006, divided by that for 2008 to 2011? A
    net's value is its count times its standard haul factor, divided by the fraction sorted.
  sql: |-
    with catch as (
      select sample_key, sum(density_per_10m2) as density from obs_bio join taxon using (taxon_key)
      where dataset_key = 'swfsc_ichthyo' and measurement_type = 'abundance'
        and scientific_name = 'Engraulis mordax' and life_stage = 'larva'
      group by all)
    select avg(coalesce(density, 0)) filter (year(datetime) between 2003 and 2006)
      / avg(coalesce(density, 0)) filter (year(datetime) between 2008 and 2011)
    from sample left join catch using (sample_key)
    where dataset_key = 'swfsc_ichthyo' and sample_type = 'net' and tow_type = 'CB'
      and site_key[:5] in ('086.7', '090.0')

# Each asks for a mean, so that 0 is no fair answer. The SQL counts the rows that a mean would need.
- id: U1
  tier: unanswerable
  kind: none
  text: What is the mean of the bottle chlorophyll-a values (ug/L) at 10 m on line 90.0 in 1972?
  sql: |-
    select count(*) from obs_env
    where dataset_key = 'calcofi_bottle' and measurement_type = 'chlorophyll_a' and year = 1972
- id: U2
  tier: unanswerable
  kind: none
  text: >-
    In the CCE-LTER ZooScan database, what is the mean abundance of chaetognaths (per m^2) in the PRPOOS net tows of
    line 76.7 in 2010?
  sql: |-
    select count(*) from sample
    where dataset_key = 'cce-lter_zooscan' and site_key like '076.7 %' and year(datetime) = 2010
- id: U3
  tier: unanswerable
  kind: none
  text: >-
    In the CalCOFI carbonate chemistry data (NCEI accession 0301029), what is the mean total alkalinity (umol/kg) of
    the samples from the top 20 m in 2004?
  sql: select count(*) from obs_env where dataset_key = 'calcofi_dic' and year = 2004
