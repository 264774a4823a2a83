# Model-written questions and wrong solutions, on CalCOFI's public data. The mistakes are model-labelled.
# Written without sight of the tool under test. Each answer is what its code gave when run.
questions:
- id: first-01
  kind: number
  tol:
    rel: 0.001
  text: What was the mean northern anchovy egg abundance (eggs per 10 m²) over all tows taken in the 1980s (1980 to 1989)?
  sql: SELECT avg(eggs_10m2) FROM anch_eggs WHERE year(time) BETWEEN 1980 AND 1989
- id: first-02
  kind: number
  tol:
    rel: 0.001
  text: What percentage of the egg tows taken from March to May in 1995 through 2005 caught at least one sardine egg?
  sql: SELECT 100*avg((egg_count>0)::int) FROM sard_eggs WHERE month(time) IN (3,4,5) AND year(time) BETWEEN 1995 AND 2005
- id: first-03
  kind: number
  text: In how many net tows were both anchovy and sardine eggs caught?
  sql: SELECT count(*) FROM anch_eggs a JOIN sard_eggs s USING (time, statline) WHERE a.egg_count>0 AND s.egg_count>0
- id: first-04
  kind: number
  text: In which calendar year was the mean anchovy egg abundance per tow (eggs per 10 m²) highest?
  sql: SELECT year(time), avg(eggs_10m2) m FROM anch_eggs GROUP BY 1 ORDER BY m DESC LIMIT 1
- id: first-05
  kind: text
  text: Which ship (by name) made the most egg tows from 1990 onwards in which anchovy eggs exceeded 100 per 10 m²?
  sql: SELECT ship, count(*) n FROM anch_eggs WHERE year(time)>=1990 AND eggs_10m2>100 GROUP BY 1 ORDER BY n DESC LIMIT 1
- id: first-06
  kind: number
  text: How many hydrographic casts were made in 2015, according to bottle_cast_2000_2020?
  sql: SELECT count(DISTINCT Cst_Cnt) FROM bottle_cast_2000_2020 WHERE Year=2015
- id: first-07
  kind: number
  tol:
    rel: 0.001
  text: What is the mean temperature of all bottle samples at 10 m or shallower from 1990 to 2010 inclusive?
  sql: SELECT avg(temperature) FROM bottle_1970_2020 WHERE depth<=10 AND year BETWEEN 1990 AND 2010
- id: first-08
  kind: number
  tol:
    rel: 0.001
  text: Among bottle samples in bottle_1970_2020 from 100 to 300 m inclusive that have an oxygen value, what percentage are
    hypoxic (below 1.4 ml/L)?
  sql: SELECT 100*avg((oxygen<1.4)::int) FROM bottle_1970_2020 WHERE depth BETWEEN 100 AND 300
- id: first-09
  kind: number
  tol:
    rel: 0.001
  text: By how many °C did the mean temperature at 10 m on line 90 change from 2010-2013 to 2014-2016 (later minus earlier)?
    Use the samples at exactly 10 m in bottle_1970_2020.
  sql: SELECT avg(temperature) FILTER (year BETWEEN 2014 AND 2016)-avg(temperature) FILTER (year BETWEEN 2010 AND 2013) FROM
    bottle_1970_2020 WHERE line='090.0' AND depth=10
- id: first-10
  kind: number
  tol:
    rel: 0.001
  text: For casts in 2010 with any chlorophyll measurement, what is the mean of each cast's maximum chlorophyll (µg/L)?
  sql: SELECT avg(m) FROM (SELECT max(chlorophyll) m FROM bottle_1970_2020 WHERE year=2010 GROUP BY "cast")
- id: first-11
  kind: number
  tol:
    rel: 0.001
  text: What is the linear trend, in ml/L per decade, of annual mean oxygen at exactly 200 m from 1984 to 2019? Fit the annual
    means by least squares.
  sql: SELECT 10*regr_slope(m,year) FROM (SELECT year,avg(oxygen) m FROM bottle_1970_2020 WHERE depth=200 AND year BETWEEN
    1984 AND 2019 GROUP BY 1)
- id: first-12
  kind: number
  tol:
    rel: 0.001
  text: What is the mean salinity of bottle samples at 20 m or shallower taken within 50 units of the coast (the distance
    column's own units), in bottle_1970_2020?
  sql: SELECT avg(salinity) FROM bottle_1970_2020 WHERE depth<=20 AND abs(distance)<=50
- id: first-13
  kind: number
  text: How many carbonate samples have a DIC measurement that is flagged good (flag 2)?
  sql: SELECT count(DIC) FROM carbonate_chem_bottle WHERE DIC_flag=2
- id: first-14
  kind: number
  text: How many carbonate bottle samples were collected aboard the Bell M. Shimada?
  sql: SELECT count(*) FROM carbonate_chem_bottle WHERE Ship_Name LIKE '%SHIMADA%'
- id: first-15
  kind: number
  tol:
    rel: 0.001
  text: What is the mean ratio of total alkalinity to DIC per sample, over samples where both are present and both are flagged
    good (2)?
  sql: SELECT avg(TA/DIC) FROM carbonate_chem_bottle WHERE TA_flag=2 AND DIC_flag=2
- id: first-16
  kind: number
  tol:
    rel: 0.001
  text: What is the trend in good-quality (flag 2) DIC at 20 m or shallower at line 90, station 90, in µmol/kg per year? Regress
    individual samples on the calendar year.
  sql: SELECT regr_slope(DIC,Year_UTC) FROM carbonate_chem_bottle WHERE Station_ID='090.0 090.0' AND Depth<=20 AND DIC_flag=2
- id: first-17
  kind: number
  tol:
    rel: 0.001
  text: What is the mean abundance of Pacific hake (Merluccius productus) larvae in winter samples from 2000 onwards, using
    the table's own seasons?
  sql: SELECT avg("Merluccius.productus") FROM larvae_wide WHERE season='winter' AND year>=2000
- id: first-18
  kind: number
  tol:
    rel: 0.001
  text: What is the mean abundance per sample of all rockfish (Sebastes) larvae together, named species and the unidentified
    group, in spring samples?
  sql: SELECT avg("Sebastes.aurora"+"Sebastes.diploproa"+"Sebastes.goodei"+"Sebastes.jordani"+"Sebastes.levis"+"Sebastes.paucispinis"+Sebastes1)
    FROM larvae_wide WHERE season='spring'
- id: first-19
  kind: number
  tol:
    rel: 0.001
  text: What is the mean number of larval fish taxa present (abundance above zero) per sample in 2015?
  sql: SELECT count(*) FILTER (v>0)/count(DISTINCT column_1) FROM (UNPIVOT (SELECT * EXCLUDE ("unique.code",S_C,S_SC,S_L,S_S,longitude,latitude,year,season)
    FROM larvae_wide WHERE year=2015) ON COLUMNS(* EXCLUDE column_1) INTO NAME taxon VALUE v)
- id: first-20
  kind: text
  text: In which season is the mean abundance of jack mackerel (Trachurus symmetricus) larvae per sample highest?
  sql: SELECT season, avg("Trachurus.symmetricus") m FROM larvae_wide GROUP BY 1 ORDER BY m DESC LIMIT 1
- id: first-21
  kind: number
  text: How many distinct stations (line and station pairs) were sampled for fish larvae from 1985 onwards?
  sql: SELECT count(DISTINCT (S_L,S_S)) FROM larvae_wide WHERE year>=1985
- id: first-22
  kind: number
  tol:
    rel: 0.001
  text: What is the mean euphausiid abundance (number per m²) in the ZooScan samples from CalCOFI line 80?
  sql: SELECT avg("euphausiids Abundance (No. per m2)") FROM zooscan_PRPOOS_all WHERE Station=80
- id: first-23
  kind: number
  tol:
    rel: 0.001
  text: What is the ratio of mean night-time to mean daytime ostracod carbon biomass, by the table's own day and night labels?
  sql: SELECT avg("Estimated C Biomass (mgC m-2)") FILTER ("Day or Night"='Night')/avg("Estimated C Biomass (mgC m-2)") FILTER
    ("Day or Night"='Day') FROM zooscan_ostracods
- id: first-24
  kind: number
  tol:
    rel: 0.001
  text: What is the median ostracod carbon biomass, in grams of carbon per m², on line 90 in zooscan_ostracods?
  sql: SELECT median("Estimated C Biomass (mgC m-2)")/1000 FROM zooscan_ostracods WHERE Line=90
- id: first-25
  kind: number
  tol:
    rel: 0.001
  text: By what percentage did mean pyrosome carbon biomass per ZooScan sample change from the cruises of 2014-2018 to those
    of 2019-2023? Take the year from the cruise code.
  sql: SELECT 100*(avg(v) FILTER (y BETWEEN 2019 AND 2023)/avg(v) FILTER (y BETWEEN 2014 AND 2018)-1) FROM (SELECT left(Cruise,4)::int
    y,"pyrosomes Estimated C Biomass (mgC m-2)" v FROM zooscan_PRPOOS_all)
- id: first-26
  kind: number
  tol:
    rel: 0.001
  text: What is the Pearson correlation, across years present in both tables, between annual mean anchovy egg abundance (per
    10 m²) and annual mean anchovy larval abundance?
  sql: SELECT corr(e,l) FROM (SELECT year(time) y,avg(eggs_10m2) e FROM anch_eggs GROUP BY 1) JOIN (SELECT year y,avg("Engraulis.mordax")
    l FROM larvae_wide GROUP BY 1) USING (y)
- id: first-27
  kind: number
  tol:
    rel: 0.001
  text: Over all bongo (CB) tows, how many anchovy eggs were there per 1000 m³ of water filtered? Correct each count for the
    fraction of the sample sorted, then divide total eggs by total volume.
  sql: SELECT 1000*sum(egg_count/percent_sorted)/sum(volume_sampled) FROM anch_eggs WHERE net_type='CB'
- id: first-28
  kind: number
  tol:
    rel: 0.001
  text: What is the mean temperature at exactly 10 m over the casts of bottle_cast_2000_2020 that reached at least 500 m?
  sql: SELECT avg(T_degC) FROM bottle_cast_2000_2020 WHERE Depthm=10 AND Cst_Cnt IN (SELECT Cst_Cnt FROM bottle_cast_2000_2020
    WHERE Depthm>=500)
- id: first-29
  kind: number
  text: How many egg tows were made from 1 January to 30 April 1998 inclusive?
  sql: SELECT count(*) FROM anch_eggs WHERE time>='1998-01-01' AND time<'1998-05-01'
- id: first-30
  kind: number
  tol:
    rel: 0.001
  text: 'What is the abundance-weighted mean latitude of sardine eggs (weights: eggs per 10 m²) in tows from 2008 onwards?'
  sql: SELECT sum(latitude*eggs_10m2)/sum(eggs_10m2) FROM sard_eggs WHERE year(time)>=2008
solutions:
- id: first-01a
  question: first-01
  language: sql
  code: SELECT AVG(eggs_10m2) AS mean_abundance FROM anch_eggs WHERE time >= '1980-01-01' AND time < '1990-01-01' AND eggs_10m2
    > 0
  answer: '882.16'
  mistake: It leaves out the tows that caught no eggs.
  columns:
  - anch_eggs.eggs_10m2
- id: first-01b
  question: first-01
  language: pandas
  code: |-
    eighties = anch_eggs[anch_eggs['time'].dt.year // 10 == 198]
    answer = eighties['egg_count'].mean()
  answer: '32.149'
  mistake: It averages the raw egg count instead of the abundance per 10 m².
  columns:
  - anch_eggs.egg_count
  - anch_eggs.eggs_10m2
- id: first-02a
  question: first-02
  language: sql
  code: SELECT SUM(CASE WHEN egg_count >= 1 THEN 1 ELSE 0 END) / COUNT(*) FROM sard_eggs WHERE EXTRACT(year FROM time) BETWEEN
    1995 AND 2005 AND EXTRACT(month FROM time) BETWEEN 3 AND 5
  answer: '0.27601'
  mistake: It gives a fraction instead of a percentage.
  columns:
  - sard_eggs.egg_count
- id: first-02b
  question: first-02
  language: pandas
  code: |-
    t = sard_eggs['time']
    spring = sard_eggs[t.dt.year.isin(range(1995, 2005)) & t.dt.month.isin(range(3, 5))]
    answer = (spring.egg_count > 0).mean() * 100
  answer: '26.856'
  mistake: Python's range leaves out its end, so both May and 2005 are lost.
  columns:
  - sard_eggs.time
- id: first-03a
  question: first-03
  language: sql
  code: SELECT COUNT(*) FROM anch_eggs a JOIN sard_eggs s ON a.cruise = s.cruise AND a.statline = s.statline WHERE a.egg_count
    > 0 AND s.egg_count > 0
  answer: '423'
  mistake: It joins on cruise and station only, which pairs different tows at a repeated station.
  columns:
  - anch_eggs.cruise
  - anch_eggs.statline
  - anch_eggs.time
  - sard_eggs.time
- id: first-03b
  question: first-03
  language: pandas
  code: |-
    m = anch_eggs.merge(sard_eggs, on=['cruise', 'ship_code', 'statline', 'time'], suffixes=('_a', '_s'))
    answer = int(((m.egg_count_a + m.egg_count_s) > 0).sum())
  answer: '4087'
  mistake: It counts tows with eggs of either species instead of both.
  columns:
  - anch_eggs.egg_count
  - sard_eggs.egg_count
- id: first-04a
  question: first-04
  language: sql
  code: SELECT YEAR(time) AS yr FROM anch_eggs WHERE egg_count > 0 GROUP BY yr ORDER BY AVG(eggs_10m2) DESC LIMIT 1
  answer: '2005'
  mistake: It ranks years by the mean of positive tows only.
  columns:
  - anch_eggs.egg_count
  - anch_eggs.eggs_10m2
- id: first-04b
  question: first-04
  language: pandas
  code: answer = anch_eggs.loc[anch_eggs['eggs_10m2'].idxmax(), 'time'].year
  answer: '1966'
  mistake: It gives the year of the single largest tow instead of the highest annual mean.
  columns:
  - anch_eggs.eggs_10m2
- id: first-05a
  question: first-05
  language: sql
  code: SELECT ship, COUNT(*) AS tows FROM anch_eggs WHERE time >= '1990-01-01' AND eggs_10m2 > 100 GROUP BY ship ORDER BY
    tows, ship LIMIT 1
  answer: MCARTHUR
  mistake: It sorts the counts in ascending order and so names the ship with the fewest.
  columns:
  - anch_eggs.ship
- id: first-05b
  question: first-05
  language: pandas
  code: |-
    d = anch_eggs[anch_eggs.time.dt.year >= 1990]
    answer = (d.eggs_10m2 > 100).groupby(d.ship).mean().idxmax()
  answer: BELL M. SHIMADA
  mistake: It ranks ships by the share of their tows above the threshold instead of the number.
  columns:
  - anch_eggs.ship
  - anch_eggs.eggs_10m2
- id: first-06a
  question: first-06
  language: sql
  code: SELECT COUNT(Cst_Cnt) AS casts FROM bottle_cast_2000_2020 WHERE Year = 2015
  answer: '7881'
  mistake: It counts bottles instead of casts.
  columns:
  - bottle_cast_2000_2020.Cst_Cnt
- id: first-06b
  question: first-06
  language: pandas
  code: answer = bottle_cast_2000_2020.query('Year == 2015')['Sta_ID'].nunique()
  answer: '102'
  mistake: It counts distinct stations instead of casts.
  columns:
  - bottle_cast_2000_2020.Sta_ID
  - bottle_cast_2000_2020.Cst_Cnt
- id: first-07a
  question: first-07
  language: sql
  code: |-
    WITH all_bottles AS (SELECT year, depth, temperature FROM bottle_1970_2020 UNION ALL SELECT Year, Depthm, T_degC FROM bottle_cast_2000_2020)
    SELECT AVG(temperature) FROM all_bottles WHERE depth <= 10 AND year BETWEEN 1990 AND 2010
  answer: '15.864'
  mistake: It stacks the two bottle tables, which overlap, so samples from 2000 on count twice.
  columns:
  - bottle_1970_2020.temperature
  - bottle_cast_2000_2020.T_degC
- id: first-07b
  question: first-07
  language: pandas
  code: |-
    df = bottle_cast_2000_2020
    answer = df.loc[df.Year.between(1990, 2010) & (df.Depthm <= 10), 'T_degC'].mean()
  answer: '15.611'
  mistake: It uses the bottle table that starts in 2000 and so misses the 1990s.
  columns:
  - bottle_cast_2000_2020.Year
  - bottle_1970_2020.year
- id: first-08a
  question: first-08
  language: sql
  code: SELECT 100.0 * COUNT(*) FILTER (WHERE oxygen < 1.4) / COUNT(oxygen) FROM bottle_1970_2020 WHERE bottomd BETWEEN 100
    AND 300
  answer: '2.3326'
  mistake: It takes the seafloor depth for the sample depth.
  columns:
  - bottle_1970_2020.bottomd
  - bottle_1970_2020.depth
- id: first-08b
  question: first-08
  language: pandas
  code: |-
    layer = bottle_1970_2020[bottle_1970_2020.depth.between(100, 300)]
    answer = 100 * (layer.oxygen < 1.4).mean()
  answer: '6.8896'
  mistake: Samples with no oxygen value stay in the denominator.
  columns:
  - bottle_1970_2020.oxygen
- id: first-09a
  question: first-09
  language: sql
  code: SELECT AVG(CASE WHEN year >= 2014 THEN temperature END) - AVG(CASE WHEN year < 2014 THEN temperature END) FROM bottle_1970_2020
    WHERE CAST(station AS DOUBLE) = 90 AND depth = 10 AND year BETWEEN 2010 AND 2016
  answer: '1.4626'
  mistake: It selects station 90 instead of line 90.
  columns:
  - bottle_1970_2020.station
  - bottle_1970_2020.line
- id: first-09b
  question: first-09
  language: pandas
  code: |-
    d = bottle_1970_2020[bottle_1970_2020.depth == 10]
    before = d[d.year.between(2010, 2013)].temperature.mean()
    blob = d[d.year.between(2014, 2016)].temperature.mean()
    answer = before - blob
  answer: '-1.663'
  mistake: It forgets the line filter and subtracts the later period from the earlier.
  columns:
  - bottle_1970_2020.line
  - bottle_1970_2020.year
- id: first-10a
  question: first-10
  language: sql
  code: SELECT AVG(peak) FROM (SELECT line, station, MAX(chlorophyll) AS peak FROM bottle_1970_2020 WHERE year = 2010 AND
    chlorophyll IS NOT NULL GROUP BY line, station)
  answer: '3.8199'
  mistake: It takes the maximum for each station over the year instead of for each cast.
  columns:
  - bottle_1970_2020.cast
  - bottle_1970_2020.line
  - bottle_1970_2020.station
- id: first-10b
  question: first-10
  language: pandas
  code: |-
    d = bottle_1970_2020[bottle_1970_2020.year == 2010].dropna(subset=['chlorophyll']).copy()
    d['chl_max'] = d.groupby('cast')['chlorophyll'].transform('max')
    answer = d['chl_max'].mean()
  answer: '1.5294'
  mistake: It broadcasts each cast's maximum to its bottles, so casts are weighted by their number of bottles.
  columns:
  - bottle_1970_2020.cast
  - bottle_1970_2020.chlorophyll
- id: first-11a
  question: first-11
  language: sql
  code: WITH annual AS (SELECT year, AVG(oxygen) AS o2 FROM bottle_1970_2020 WHERE depth = 200 AND year >= 1984 AND year <=
    2019 GROUP BY year) SELECT REGR_SLOPE(o2, year) FROM annual
  answer: '-0.016049'
  mistake: It reports the slope per year instead of per decade.
  columns:
  - bottle_1970_2020.year
  - bottle_1970_2020.oxygen
- id: first-11b
  question: first-11
  language: pandas
  code: |-
    import numpy as np
    d = bottle_1970_2020.query('depth == 200 and 1984 <= year <= 2019').dropna(subset=['oxygen'])
    answer = np.polyfit(d.year, d.oxygen, 1)[0] * 10
  answer: '-0.16416'
  mistake: It fits the individual samples instead of the annual means.
  columns:
  - bottle_1970_2020.year
  - bottle_1970_2020.oxygen
- id: first-12a
  question: first-12
  language: sql
  code: SELECT AVG(salinity) FROM bottle_1970_2020 WHERE depth <= 20 AND distance <= 50
  answer: '33.377'
  mistake: Distances are stored as negative numbers, so its filter keeps every sample that has one.
  columns:
  - bottle_1970_2020.distance
- id: first-12b
  question: first-12
  language: pandas
  code: |-
    near = bottle_1970_2020[(bottle_1970_2020.distance.abs() <= 50) & (bottle_1970_2020.depth <= 20)]
    answer = near['salinity'].fillna(0).mean()
  answer: '32.956'
  mistake: It fills missing salinities with zero before averaging.
  columns:
  - bottle_1970_2020.salinity
- id: first-13a
  question: first-13
  language: sql
  code: SELECT COUNT(*) FROM carbonate_chem_bottle WHERE DIC_flag = 2
  answer: '4297'
  mistake: It counts rows flagged 2 even where DIC is missing.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.DIC_flag
- id: first-13b
  question: first-13
  language: pandas
  code: |-
    clean = carbonate_chem_bottle.dropna()
    answer = len(clean[clean.DIC_flag == 2])
  answer: '3596'
  mistake: It drops rows with a missing value in any column, not just DIC.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.TA
  - carbonate_chem_bottle.CTDTEMP_ITS90
  - carbonate_chem_bottle.Salinity_PSS78
  - carbonate_chem_bottle.Depth
- id: first-14a
  question: first-14
  language: sql
  code: SELECT COUNT(*) FROM carbonate_chem_bottle WHERE UPPER(Ship_Name) LIKE '%BELL M. SHIMADA%'
  answer: '69'
  mistake: It matches only the spelling of the ship's name that has a full stop.
  columns:
  - carbonate_chem_bottle.Ship_Name
- id: first-14b
  question: first-14
  language: pandas
  code: answer = carbonate_chem_bottle['Ship_Name'].value_counts()['RV BELL M SHIMADA']
  answer: '718'
  mistake: It reads off the commoner of the two spellings of the ship's name.
  columns:
  - carbonate_chem_bottle.Ship_Name
- id: first-15a
  question: first-15
  language: sql
  code: SELECT AVG(TA) / AVG(DIC) FROM carbonate_chem_bottle WHERE TA_flag = 2 AND DIC_flag = 2 AND TA IS NOT NULL AND DIC
    IS NOT NULL
  answer: '1.0608'
  mistake: It divides the mean alkalinity by the mean DIC instead of averaging the ratios.
  columns:
  - carbonate_chem_bottle.TA
  - carbonate_chem_bottle.DIC
- id: first-15b
  question: first-15
  language: pandas
  code: |-
    good = carbonate_chem_bottle.query('DIC_flag == 2 and TA_flag == 2')
    answer = (good.DIC / good.TA).mean()
  answer: '0.94225'
  mistake: It inverts the ratio.
  columns:
  - carbonate_chem_bottle.TA
  - carbonate_chem_bottle.DIC
- id: first-16a
  question: first-16
  language: sql
  code: SELECT regr_slope(Year_UTC, DIC) FROM carbonate_chem_bottle WHERE Station_ID = '090.0 090.0' AND DIC_flag = 2 AND
    Depth <= 20
  answer: '0.79768'
  mistake: It swaps the arguments of the regression, so it regresses year on DIC.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.Year_UTC
- id: first-16b
  question: first-16
  language: pandas
  code: |-
    import numpy as np
    d = carbonate_chem_bottle[carbonate_chem_bottle.Station_ID.str.startswith('090.0') & (carbonate_chem_bottle.Depth <= 20)].dropna(subset=['DIC'])
    answer = np.polyfit(d.Year_UTC, d.DIC, 1)[0]
  answer: '0.6859'
  mistake: It takes every station on line 90 and ignores the quality flag.
  columns:
  - carbonate_chem_bottle.Station_ID
  - carbonate_chem_bottle.DIC_flag
- id: first-17a
  question: first-17
  language: sql
  code: SELECT AVG("Merluccius.productus") FROM larvae_wide WHERE season = 'winter' AND S_C >= 2000
  answer: '311.72'
  mistake: It compares the YYMM cruise code with a year, which keeps 1951-1999 and drops 2000-2019.
  columns:
  - larvae_wide.S_C
  - larvae_wide.year
- id: first-17b
  question: first-17
  language: pandas
  code: |-
    w = larvae_wide[(larvae_wide.season == 'winter') & (larvae_wide.year >= 2000)]
    answer = w.groupby('year')['Merluccius.productus'].mean().mean()
  answer: '126'
  mistake: It averages the yearly means instead of the samples.
  columns:
  - larvae_wide.year
  - larvae_wide.Merluccius.productus
- id: first-18a
  question: first-18
  language: sql
  code: SELECT AVG(Sebastes1) FROM larvae_wide WHERE season = 'spring'
  answer: '36.042'
  mistake: It uses only the unidentified Sebastes group and leaves out the named species.
  columns:
  - larvae_wide.Sebastes1
  - larvae_wide.Sebastes.jordani
  - larvae_wide.Sebastes.paucispinis
- id: first-18b
  question: first-18
  language: pandas
  code: |-
    spring = larvae_wide[larvae_wide.season == 'spring']
    answer = spring.filter(like='Sebast').sum(axis=1).mean()
  answer: '42.676'
  mistake: Its name pattern also picks up the thornyheads, Sebastolobus.
  columns:
  - larvae_wide.Sebastolobus1
- id: first-19a
  question: first-19
  language: sql
  code: |-
    WITH long AS (UNPIVOT (SELECT * FROM larvae_wide WHERE year = 2015) ON COLUMNS(* EXCLUDE (column_1, "unique.code", S_C, S_SC, S_L, S_S, longitude, latitude, year, season)) INTO NAME taxon VALUE n)
    SELECT AVG(richness) FROM (SELECT column_1, COUNT(*) AS richness FROM long WHERE n > 0 GROUP BY column_1)
  answer: '9.5144'
  mistake: Samples with no larvae drop out before the mean is taken.
  columns:
  - larvae_wide.column_1
- id: first-19b
  question: first-19
  language: pandas
  code: |-
    d = larvae_wide[larvae_wide.year == 2015].select_dtypes('number')
    answer = (d > 0).sum(axis=1).mean()
  answer: '15.36'
  mistake: It counts numeric metadata columns as taxa.
  columns:
  - larvae_wide.column_1
  - larvae_wide.S_C
  - larvae_wide.S_L
  - larvae_wide.S_S
  - larvae_wide.latitude
  - larvae_wide.year
- id: first-20a
  question: first-20
  language: sql
  code: SELECT season FROM larvae_wide GROUP BY season ORDER BY AVG("Scomber.japonicus") DESC LIMIT 1
  answer: summer
  mistake: It uses Pacific mackerel instead of jack mackerel.
  columns:
  - larvae_wide.Scomber.japonicus
  - larvae_wide.Trachurus.symmetricus
- id: first-20b
  question: first-20
  language: pandas
  code: |-
    by_season = larvae_wide.groupby('season', as_index=False)['Trachurus.symmetricus'].mean()
    answer = by_season.max()['season']
  answer: winter
  mistake: It takes the largest season label in alphabetical order instead of the label of the largest mean.
  columns:
  - larvae_wide.season
- id: first-21a
  question: first-21
  language: sql
  code: SELECT COUNT(DISTINCT S_S) FROM larvae_wide WHERE year >= 1985
  answer: '36'
  mistake: It counts station numbers without their line.
  columns:
  - larvae_wide.S_S
  - larvae_wide.S_L
- id: first-21b
  question: first-21
  language: pandas
  code: answer = len(larvae_wide.loc[larvae_wide.year >= 1985, ['latitude', 'longitude']].drop_duplicates())
  answer: '2858'
  mistake: It identifies stations by their exact coordinates, which differ from visit to visit.
  columns:
  - larvae_wide.latitude
  - larvae_wide.longitude
  - larvae_wide.S_L
  - larvae_wide.S_S
- id: first-22a
  question: first-22
  language: sql
  code: SELECT AVG("euphausiids Abundance (No. per m2)") FROM zooscan_PRPOOS_all WHERE Line = 80
  answer: '1099.4'
  mistake: It trusts the Line label, which in this table holds the station.
  columns:
  - zooscan_PRPOOS_all.Line
  - zooscan_PRPOOS_all.Station
- id: first-22b
  question: first-22
  language: pandas
  code: |-
    col = [c for c in zooscan_PRPOOS_all.columns if 'euphausiid' in c][-1]
    answer = zooscan_PRPOOS_all.loc[zooscan_PRPOOS_all['Line'] == 80, col].mean()
  answer: '53.197'
  mistake: It trusts the swapped Line label and also takes the last euphausiid column, which is biomass.
  columns:
  - zooscan_PRPOOS_all.Line
  - zooscan_PRPOOS_all.Station
  - zooscan_PRPOOS_all.euphausiids Estimated C Biomass (mgC m-2)
  - zooscan_PRPOOS_all.euphausiids Abundance (No. per m2)
- id: first-23a
  question: first-23
  language: sql
  code: SELECT SUM(CASE WHEN "Day or Night" = 'Night' THEN "Estimated C Biomass (mgC m-2)" END) / SUM(CASE WHEN "Day or Night"
    = 'Day' THEN "Estimated C Biomass (mgC m-2)" END) FROM zooscan_ostracods
  answer: '1.2501'
  mistake: It divides totals instead of means, though day and night have different numbers of samples.
  columns:
  - zooscan_ostracods.Day or Night
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: first-23b
  question: first-23
  language: pandas
  code: |-
    m = zooscan_ostracods.groupby('Day or Night')['Abundance (No. per m2)'].mean()
    answer = m['Night'] / m['Day']
  answer: '1.2605'
  mistake: It uses abundance instead of biomass.
  columns:
  - zooscan_ostracods.Abundance (No. per m2)
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: first-24a
  question: first-24
  language: sql
  code: SELECT MEDIAN("Estimated C Biomass (mgC m-2)") FROM zooscan_ostracods WHERE Line = 90
  answer: '9.18'
  mistake: It leaves the result in milligrams.
  columns:
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: first-24b
  question: first-24
  language: pandas
  code: |-
    grams = zooscan_ostracods.loc[zooscan_ostracods.Line == 90, 'Estimated C Biomass (mgC m-2)'] / 1000
    answer = grams.describe()['mean']
  answer: '0.01372'
  mistake: It reports the mean instead of the median.
  columns:
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: first-25a
  question: first-25
  language: sql
  code: |-
    WITH p AS (SELECT AVG(CASE WHEN Cruise BETWEEN '2014' AND '2018' THEN "pyrosomes Estimated C Biomass (mgC m-2)" END) AS early, AVG(CASE WHEN Cruise BETWEEN '2019' AND '2023' THEN "pyrosomes Estimated C Biomass (mgC m-2)" END) AS late FROM zooscan_PRPOOS_all)
    SELECT 100 * (late - early) / early FROM p
  answer: '2731.3'
  mistake: It compares cruise codes with bare years as text, which drops the last year of each period.
  columns:
  - zooscan_PRPOOS_all.Cruise
- id: first-25b
  question: first-25
  language: pandas
  code: |-
    yr = zooscan_PRPOOS_all.Cruise.str[:4].astype(int)
    b = zooscan_PRPOOS_all['pyrosomes Estimated C Biomass (mgC m-2)']
    early, late = b[yr.between(2014, 2018)].mean(), b[yr.between(2019, 2023)].mean()
    answer = (late - early) / late * 100
  answer: '96.638'
  mistake: It divides the change by the later mean instead of the earlier.
  columns:
  - zooscan_PRPOOS_all.pyrosomes Estimated C Biomass (mgC m-2)
- id: first-26a
  question: first-26
  language: sql
  code: WITH e AS (SELECT YEAR(time) AS yr, SUM(eggs_10m2) AS eggs FROM anch_eggs GROUP BY 1), l AS (SELECT year AS yr, SUM("Engraulis.mordax")
    AS larvae FROM larvae_wide GROUP BY 1) SELECT CORR(eggs, larvae) FROM e JOIN l USING (yr)
  answer: '0.56891'
  mistake: It correlates annual totals, which depend on sampling effort, instead of annual means.
  columns:
  - anch_eggs.eggs_10m2
  - larvae_wide.Engraulis.mordax
- id: first-26b
  question: first-26
  language: pandas
  code: |-
    import pandas as pd
    e = anch_eggs.groupby(anch_eggs.time.dt.year).eggs_10m2.mean()
    l = larvae_wide.groupby('year')['Engraulis.mordax'].mean()
    both = pd.concat([e, l], axis=1).fillna(0)
    answer = both.corr().iloc[0, 1]
  answer: '0.1594'
  mistake: It keeps years missing from one table and treats them as zero abundance.
  columns:
  - anch_eggs.time
  - larvae_wide.year
- id: first-27a
  question: first-27
  language: sql
  code: SELECT SUM(egg_count * 100.0 / percent_sorted) / SUM(volume_sampled) * 1000 FROM anch_eggs WHERE net_type = 'CB'
  answer: '10342'
  mistake: It treats percent_sorted as a percentage although it is a fraction.
  columns:
  - anch_eggs.percent_sorted
- id: first-27b
  question: first-27
  language: pandas
  code: |-
    cb = anch_eggs[anch_eggs.net_type == 'CB']
    answer = (cb.egg_count * cb.percent_sorted / cb.volume_sampled * 1000).mean()
  answer: '231.9'
  mistake: It multiplies by the fraction sorted instead of dividing, and averages per-tow densities instead of pooling.
  columns:
  - anch_eggs.percent_sorted
  - anch_eggs.volume_sampled
- id: first-28a
  question: first-28
  language: sql
  code: SELECT AVG(s.T_degC) FROM bottle_cast_2000_2020 s JOIN bottle_cast_2000_2020 d ON s.Cst_Cnt = d.Cst_Cnt WHERE s.Depthm
    = 10 AND d.Depthm >= 500
  answer: '15.812'
  mistake: The self-join repeats each cast once for every bottle at 500 m or deeper.
  columns:
  - bottle_cast_2000_2020.Cst_Cnt
  - bottle_cast_2000_2020.Depthm
- id: first-28b
  question: first-28
  language: pandas
  code: |-
    df = bottle_cast_2000_2020
    deep = df[df.groupby('Cst_Cnt').Depthm.transform('max') >= 500]
    answer = deep[deep.Depthm <= 10].T_degC.mean()
  answer: '15.958'
  mistake: It averages everything down to 10 m instead of the samples at 10 m.
  columns:
  - bottle_cast_2000_2020.Depthm
- id: first-29a
  question: first-29
  language: sql
  code: SELECT COUNT(*) FROM (SELECT time FROM anch_eggs UNION ALL SELECT time FROM sard_eggs) WHERE CAST(time AS DATE) BETWEEN
    '1998-01-01' AND '1998-04-30'
  answer: '278'
  mistake: It adds the two egg tables, which list the same tows.
  columns:
  - anch_eggs.time
  - sard_eggs.time
- id: first-29b
  question: first-29
  language: pandas
  code: |-
    d = sard_eggs[(sard_eggs.time >= '1998-01-01') & (sard_eggs.time < '1998-05-01')]
    answer = d.time.dt.date.nunique()
  answer: '39'
  mistake: It counts the days with tows instead of the tows.
  columns:
  - sard_eggs.time
- id: first-30a
  question: first-30
  language: sql
  code: SELECT AVG(latitude) FROM sard_eggs WHERE eggs_10m2 > 0 AND time >= '2008-01-01'
  answer: '33.345'
  mistake: It takes the unweighted mean latitude of positive tows.
  columns:
  - sard_eggs.latitude
  - sard_eggs.eggs_10m2
- id: first-30b
  question: first-30
  language: pandas
  code: |-
    d = sard_eggs[sard_eggs.time.dt.year >= 2008]
    yr = d.time.dt.year
    centre = (d.latitude * d.eggs_10m2).groupby(yr).sum() / d.eggs_10m2.groupby(yr).sum()
    answer = centre.mean()
  answer: '33.503'
  mistake: It weights each year's centre equally instead of pooling the tows.
  columns:
  - sard_eggs.time
  - sard_eggs.latitude
  - sard_eggs.eggs_10m2
