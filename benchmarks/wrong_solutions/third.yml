# Model-written questions and wrong solutions, on CalCOFI's public data. The mistakes are model-labelled.
# Written without sight of the tool under test. Each answer is what its code gave when run.
questions:
- id: third-01
  kind: number
  tol:
    rel: 0.001
  text: What was the mean sardine egg abundance (eggs per 10 m2) over all tows made in April of the years 1995 through 2005?
  sql: SELECT avg(eggs_10m2) FROM sard_eggs WHERE month(time) = 4 AND year(time) BETWEEN 1995 AND 2005
- id: third-02
  kind: number
  text: How many cruises caught at least one sardine egg on line 80?
  sql: SELECT count(DISTINCT cruise) FROM sard_eggs WHERE line = 80 AND egg_count > 0
- id: third-03
  kind: number
  text: Which year had the highest mean sardine egg abundance per tow (eggs per 10 m2) on line 93.3?
  sql: SELECT year(time) FROM sard_eggs WHERE line = 93.3 GROUP BY 1 ORDER BY avg(eggs_10m2) DESC LIMIT 1
- id: third-04
  kind: number
  tol:
    rel: 0.001
  text: What is the mean volume of water filtered (m3) by bongo (CB) tows in the sardine egg data from 1978 through 1990?
  sql: SELECT avg(volume_sampled) FROM sard_eggs WHERE net_type = 'CB' AND year(time) BETWEEN 1978 AND 1990
- id: third-05
  kind: number
  tol:
    rel: 0.001
  text: What percentage of tows in the 1980s (1980-1989) caught anchovy eggs?
  sql: SELECT 100.0 * avg((egg_count > 0)::INT) FROM anch_eggs WHERE year(time) BETWEEN 1980 AND 1989
- id: third-06
  kind: number
  tol:
    rel: 0.001
  text: What was the highest anchovy egg abundance (eggs per 10 m2) in a single tow from 2000 onwards?
  sql: SELECT max(eggs_10m2) FROM anch_eggs WHERE year(time) >= 2000
- id: third-07
  kind: number
  text: How many tows caught both sardine eggs and anchovy eggs?
  sql: SELECT count(*) FROM sard_eggs s JOIN anch_eggs a USING (cruise, ship_code, order_occupied, tow_number, net_type, net_location, time) WHERE s.egg_count > 0 AND a.egg_count > 0
- id: third-08
  kind: number
  text: Which year had the third-highest mean anchovy egg abundance per tow (eggs per 10 m2)?
  sql: SELECT year(time) FROM anch_eggs GROUP BY 1 ORDER BY avg(eggs_10m2) DESC LIMIT 1 OFFSET 2
- id: third-09
  kind: number
  tol:
    rel: 0.001
  text: What is the mean temperature at 10 m depth at line 90, station 60 over all bottle data from 1970 to 2020?
  sql: SELECT avg(temperature) FROM bottle_1970_2020 WHERE line = 90 AND station = 60 AND depth = 10
- id: third-10
  kind: number
  text: How many casts from 1990 through 1999 recorded oxygen below 1.4 ml/L at a depth of 200 m or shallower?
  sql: SELECT count(DISTINCT "cast") FROM bottle_1970_2020 WHERE year BETWEEN 1990 AND 1999 AND oxygen < 1.4 AND depth <= 200
- id: third-11
  kind: number
  tol:
    rel: 0.001
  text: What is the linear trend, in ml/L per decade, of annual mean oxygen at 300 m on line 90 from 1984 through 2019?
  sql: SELECT 10 * regr_slope(o, year) FROM (SELECT year, avg(oxygen) AS o FROM bottle_1970_2020 WHERE line = 90 AND depth = 300 AND year BETWEEN 1984 AND 2019 GROUP BY 1)
- id: third-12
  kind: number
  tol:
    rel: 0.001
  text: What is the mean surface (0 m) chlorophyll of bottle samples taken within 50 nautical miles of the coast from 2000 through 2019? The distance column is in nautical miles.
  sql: SELECT avg(chlorophyll) FROM bottle_1970_2020 WHERE depth = 0 AND abs(distance) <= 50 AND year BETWEEN 2000 AND 2019
- id: third-13
  kind: number
  tol:
    rel: 0.001
  text: For casts on line 80 in 2010 that measured chlorophyll, what is the mean depth (m) of the chlorophyll maximum? Where a cast has tied maxima, use the shallowest.
  sql: SELECT avg(depth) FROM (SELECT depth FROM bottle_1970_2020 WHERE line = 80 AND year = 2010 AND chlorophyll IS NOT NULL QUALIFY row_number() OVER (PARTITION BY "cast" ORDER BY chlorophyll DESC, depth) = 1)
- id: third-14
  kind: number
  tol:
    rel: 0.001
  text: What is the median salinity of bottle samples between 100 and 200 m (inclusive) west of 121 W in 1998?
  sql: SELECT median(salinity) FROM bottle_1970_2020 WHERE depth BETWEEN 100 AND 200 AND lon < -121 AND year = 1998
- id: third-15
  kind: text
  text: On what date (YYYY-MM-DD) was the most recent bottle cast at station 093.3 030.0?
  sql: SELECT strftime(max(Date), '%Y-%m-%d') FROM bottle_cast_2000_2020 WHERE Sta_ID = '093.3 030.0'
- id: third-16
  kind: number
  text: How many bottle casts were made on line 90 from 2010 through 2015?
  sql: SELECT count(DISTINCT Cst_Cnt) FROM bottle_cast_2000_2020 WHERE Sta_ID LIKE '090.0 %' AND Year BETWEEN 2010 AND 2015
- id: third-17
  kind: number
  tol:
    rel: 0.001
  text: By how many degrees C was the mean temperature of bottle samples in the upper 10 m (depth <= 10) higher in 2015 than in 2000-2013 (all samples pooled)?
  sql: SELECT avg(T_degC) FILTER (Year = 2015) - avg(T_degC) FILTER (Year BETWEEN 2000 AND 2013) FROM bottle_cast_2000_2020 WHERE Depthm <= 10
- id: third-18
  kind: number
  tol:
    rel: 0.001
  text: What percentage of oxygen measurements deeper than 400 m in the 2000-2020 bottle data are below 0.5 ml/L?
  sql: SELECT 100.0 * count(*) FILTER (O2ml_L < 0.5) / count(O2ml_L) FROM bottle_cast_2000_2020 WHERE Depthm > 400
- id: third-19
  kind: number
  text: How many good-quality (WOCE flag 2) DIC measurements are in the carbonate chemistry data?
  sql: SELECT count(DIC) FROM carbonate_chem_bottle WHERE DIC_flag = 2
- id: third-20
  kind: number
  text: How many carbonate chemistry sample rows were collected from the Bell M. Shimada?
  sql: SELECT count(*) FROM carbonate_chem_bottle WHERE Ship_Name LIKE '%SHIMADA%'
- id: third-21
  kind: number
  tol:
    rel: 0.001
  text: What is the least-squares trend (umol/kg per year) of good-quality DIC against sampling year, over individual samples in the upper 20 m (depth <= 20) on line 90?
  sql: SELECT regr_slope(DIC, Year_UTC) FROM carbonate_chem_bottle WHERE DIC_flag = 2 AND Depth <= 20 AND Station_ID LIKE '090.0 %'
- id: third-22
  kind: number
  tol:
    rel: 0.001
  text: What is the mean of total alkalinity minus DIC (umol/kg) in samples from 50 m or shallower where both were measured and both are flagged good?
  sql: SELECT avg(TA - DIC) FROM carbonate_chem_bottle WHERE Depth <= 50 AND TA_flag = 2 AND DIC_flag = 2
- id: third-23
  kind: number
  tol:
    rel: 0.001
  text: What is the mean abundance of Pacific hake larvae per sample in winter from 2000 through 2015?
  sql: SELECT avg("Merluccius.productus") FROM larvae_wide WHERE season = 'winter' AND year BETWEEN 2000 AND 2015
- id: third-24
  kind: number
  tol:
    rel: 0.001
  text: What is the summed abundance of all rockfish (genus Sebastes) larvae over the samples of 2010?
  sql: SELECT sum("Sebastes1" + "Sebastes.aurora" + "Sebastes.diploproa" + "Sebastes.goodei" + "Sebastes.jordani" + "Sebastes.levis" + "Sebastes.paucispinis") FROM larvae_wide WHERE year = 2010
- id: third-25
  kind: number
  text: At how many distinct stations (line and station pairs) have jack mackerel larvae been caught?
  sql: SELECT count(DISTINCT (S_L, S_S)) FROM larvae_wide WHERE "Trachurus.symmetricus" > 0
- id: third-26
  kind: number
  tol:
    rel: 0.001
  text: Across years present in both data sets, what is the Pearson correlation between annual mean sardine egg abundance (per 10 m2) and annual mean sardine larval abundance?
  sql: SELECT corr(e, l) FROM (SELECT year(time) AS year, avg(eggs_10m2) AS e FROM sard_eggs GROUP BY 1) JOIN (SELECT year, avg("Sardinops.sagax") AS l FROM larvae_wide GROUP BY 1) USING (year)
- id: third-27
  kind: number
  tol:
    rel: 0.001
  text: What is the mean euphausiid abundance (No. per m2) on line 80 in the ZooScan data?
  sql: SELECT avg("euphausiids Abundance (No. per m2)") FROM zooscan_PRPOOS_all WHERE Station = 80
- id: third-28
  kind: text
  text: Which ZooScan cruise had the highest mean total copepod carbon biomass per sample (all copepod groups added)?
  sql: SELECT Cruise FROM zooscan_PRPOOS_all GROUP BY 1 ORDER BY avg("copepoda_calanoida_minus_eucalanids Estimated C Biomass (mgC m-2)" + "copepoda_eucalanids Estimated C Biomass (mgC m-2)" + "copepoda_harpacticoida Estimated C Biomass (mgC m-2)" + "copepoda_oithona_like Estimated C Biomass (mgC m-2)" + "copepoda_others Estimated C Biomass (mgC m-2)" + "copepoda_poecilostomatoids Estimated C Biomass (mgC m-2)") DESC LIMIT 1
- id: third-29
  kind: number
  tol:
    rel: 0.001
  text: What is the ratio of mean night-time to mean daytime ostracod abundance on line 90?
  sql: SELECT avg("Abundance (No. per m2)") FILTER ("Day or Night" = 'Night') / avg("Abundance (No. per m2)") FILTER ("Day or Night" = 'Day') FROM zooscan_ostracods WHERE Line = 90
- id: third-30
  kind: number
  tol:
    rel: 0.001
  text: What is the mean carbon mass of an ostracod, in micrograms C per individual, taken as total biomass over total abundance in the samples of 2015 through 2020?
  sql: SELECT 1000 * sum("Estimated C Biomass (mgC m-2)") / sum("Abundance (No. per m2)") FROM zooscan_ostracods WHERE year("Station date"::DATE) BETWEEN 2015 AND 2020
solutions:
- id: third-01a
  question: third-01
  language: sql
  code: SELECT avg(eggs_10m2) FROM sard_eggs WHERE cruise % 100 = 4 AND cruise // 100 BETWEEN 1995 AND 2005
  answer: '142.04'
  mistake: Takes the month from the cruise code rather than the tow's date.
  columns:
  - sard_eggs.cruise
  - sard_eggs.time
- id: third-01b
  question: third-01
  language: pandas
  code: |-
    d = sard_eggs
    d = d[(d.time.dt.month == 4) & d.time.dt.year.between(1995, 2005) & (d.eggs_10m2 > 0)]
    answer = d.eggs_10m2.mean()
  answer: '529.955'
  mistake: Drops tows that caught no eggs, giving the mean of positive tows.
  columns:
  - sard_eggs.eggs_10m2
- id: third-02a
  question: third-02
  language: sql
  code: SELECT count(DISTINCT cruise) FROM sard_eggs WHERE line = 80 AND egg_count IS NOT NULL
  answer: '312'
  mistake: Treats any row as a catch, though zero catches are rows.
  columns:
  - sard_eggs.egg_count
- id: third-02b
  question: third-02
  language: pandas
  code: |-
    d = sard_eggs
    answer = d[(d.line == 80) & (d.egg_count > 0)].cruise.count()
  answer: '76'
  mistake: Counts positive tows instead of distinct cruises.
  columns:
  - sard_eggs.cruise
- id: third-03a
  question: third-03
  language: sql
  code: SELECT year(time) FROM sard_eggs GROUP BY 1 ORDER BY avg(eggs_10m2) DESC LIMIT 1
  answer: '2013'
  mistake: Leaves out the restriction to line 93.3.
  columns:
  - sard_eggs.line
- id: third-03b
  question: third-03
  language: pandas
  code: |-
    d = sard_eggs[(sard_eggs.line == 93.3) & (sard_eggs.egg_count > 0)]
    answer = d.groupby(d.time.dt.year).eggs_10m2.mean().idxmax()
  answer: '2007'
  mistake: Ranks years by the mean of positive tows only.
  columns:
  - sard_eggs.egg_count
  - sard_eggs.eggs_10m2
- id: third-04a
  question: third-04
  language: sql
  code: SELECT avg(volume_sampled) FROM sard_eggs WHERE net_type = 'CB' AND cruise BETWEEN 197801 AND 199000
  answer: '377.827'
  mistake: The upper bound on the YYYYMM cruise code leaves out all of 1990.
  columns:
  - sard_eggs.cruise
- id: third-04b
  question: third-04
  language: pandas
  code: |-
    d = sard_eggs
    d = d[(d.tow_type == 'Oblique') & d.time.dt.year.between(1978, 1990)]
    answer = d.volume_sampled.mean()
  answer: '388.575'
  mistake: Takes oblique tows to mean bongo tows, so ring-net (C1) tows are included.
  columns:
  - sard_eggs.net_type
  - sard_eggs.tow_type
- id: third-05a
  question: third-05
  language: sql
  code: SELECT avg(CASE WHEN egg_count > 0 THEN 1 ELSE 0 END) FROM anch_eggs WHERE year(time) BETWEEN 1980 AND 1989
  answer: '0.245844'
  mistake: Reports a fraction where a percentage was asked for.
  columns:
  - anch_eggs.egg_count
- id: third-05b
  question: third-05
  language: pandas
  code: |-
    d = anch_eggs[anch_eggs.time.dt.year.between(1980, 1989)]
    answer = 100 * (d.egg_count > 0).groupby(d.time.dt.year).mean().mean()
  answer: '25.24'
  mistake: Averages yearly percentages, although years have different numbers of tows.
  columns:
  - anch_eggs.time
  - anch_eggs.egg_count
- id: third-06a
  question: third-06
  language: sql
  code: SELECT max(eggs_10m2) FROM anch_eggs WHERE cruise >= 2000
  answer: '54971.9'
  mistake: Compares the YYYYMM cruise code with a year, so every tow passes.
  columns:
  - anch_eggs.cruise
- id: third-06b
  question: third-06
  language: pandas
  code: answer = anch_eggs.loc[anch_eggs.time.dt.year >= 2000, 'egg_count'].max()
  answer: '7326'
  mistake: Uses the raw egg count instead of the standardised abundance.
  columns:
  - anch_eggs.egg_count
  - anch_eggs.eggs_10m2
- id: third-07a
  question: third-07
  language: sql
  code: SELECT count(*) FROM sard_eggs s JOIN anch_eggs a ON s.cruise = a.cruise AND s.station = a.station WHERE s.egg_count > 0 AND a.egg_count > 0
  answer: '792'
  mistake: Joins on cruise and station without the line, pairing different tows.
  columns:
  - sard_eggs.station
  - sard_eggs.line
  - anch_eggs.station
  - anch_eggs.line
- id: third-07b
  question: third-07
  language: pandas
  code: answer = int(((sard_eggs.egg_count > 0) & (anch_eggs.egg_count > 0)).sum())
  answer: '246'
  mistake: Pairs the two tables by row position, though they are in different orders.
  columns:
  - sard_eggs.egg_count
  - anch_eggs.egg_count
- id: third-08a
  question: third-08
  language: sql
  code: SELECT year(time) FROM anch_eggs GROUP BY 1 ORDER BY avg(eggs_10m2) DESC LIMIT 1 OFFSET 3
  answer: '2005'
  mistake: The offset is off by one and returns the fourth-highest year.
  columns:
  - anch_eggs.time
  - anch_eggs.eggs_10m2
- id: third-08b
  question: third-08
  language: pandas
  code: |-
    d = anch_eggs
    answer = d.groupby(d.time.dt.year).eggs_10m2.sum().nlargest(3).index[-1]
  answer: '1975'
  mistake: Ranks by the total rather than the mean, favouring heavily sampled years.
  columns:
  - anch_eggs.eggs_10m2
- id: third-09a
  question: third-09
  language: sql
  code: SELECT avg(T_degC) FROM bottle_cast_2000_2020 WHERE Sta_ID = '090.0 060.0' AND Depthm = 10
  answer: '15.6696'
  mistake: Uses the bottle table that only starts in 2000.
  columns:
  - bottle_cast_2000_2020.T_degC
  - bottle_cast_2000_2020.Year
- id: third-09b
  question: third-09
  language: pandas
  code: |-
    d = bottle_1970_2020
    answer = d[(d.line == 90) & (d.station == 60) & (d.depth <= 10)].temperature.mean()
  answer: '15.7896'
  mistake: Averages the top 10 m instead of the 10 m level.
  columns:
  - bottle_1970_2020.depth
- id: third-10a
  question: third-10
  language: sql
  code: SELECT count(*) FROM bottle_1970_2020 WHERE year BETWEEN 1990 AND 1999 AND oxygen < 1.4 AND depth <= 200
  answer: '82'
  mistake: Counts bottles instead of casts.
  columns:
  - bottle_1970_2020.cast
- id: third-10b
  question: third-10
  language: pandas
  code: |-
    d = bottle_1970_2020
    answer = d[d.year.between(1990, 1999) & (d.oxygen < 1.4) & (d.depth < 200)]['cast'].nunique()
  answer: '28'
  mistake: A strict inequality leaves out the standard 200 m level.
  columns:
  - bottle_1970_2020.depth
- id: third-11a
  question: third-11
  language: sql
  code: SELECT 10 * regr_slope(year, o) FROM (SELECT year, avg(oxygen) AS o FROM bottle_1970_2020 WHERE line = 90 AND depth = 300 AND year BETWEEN 1984 AND 2019 GROUP BY 1)
  answer: '-338.712'
  mistake: Swaps regr_slope's arguments, regressing year on oxygen.
  columns:
  - bottle_1970_2020.year
  - bottle_1970_2020.oxygen
- id: third-11b
  question: third-11
  language: pandas
  code: |-
    import numpy as np
    d = bottle_1970_2020
    g = d[(d.line == 90) & (d.depth == 300) & d.year.between(1984, 2019)].groupby('year').oxygen.mean()
    answer = np.polyfit(g.index, g.values, 1)[0]
  answer: '-0.0186382'
  mistake: Reports the slope per year, not per decade.
  columns:
  - bottle_1970_2020.year
  - bottle_1970_2020.oxygen
- id: third-12a
  question: third-12
  language: sql
  code: SELECT avg(chlorophyll) FROM bottle_1970_2020 WHERE depth = 0 AND distance <= 50 AND year BETWEEN 2000 AND 2019
  answer: '1.04272'
  mistake: Distances are stored as negative numbers, so the filter keeps offshore stations too.
  columns:
  - bottle_1970_2020.distance
- id: third-12b
  question: third-12
  language: pandas
  code: |-
    d = bottle_1970_2020
    d = d[(d.depth == 0) & (d.distance.abs() <= 50) & d.year.between(2000, 2019)]
    answer = d.chlorophyll.fillna(0).mean()
  answer: '1.94936'
  mistake: Fills missing chlorophyll with zero.
  columns:
  - bottle_1970_2020.chlorophyll
- id: third-13a
  question: third-13
  language: sql
  code: SELECT avg(z) FROM (SELECT max(depth) AS z, max(chlorophyll) AS chl FROM bottle_1970_2020 WHERE line = 80 AND year = 2010 AND chlorophyll IS NOT NULL GROUP BY "cast")
  answer: '170.517'
  mistake: Takes the deepest chlorophyll sample of each cast instead of the depth of the maximum.
  columns:
  - bottle_1970_2020.depth
  - bottle_1970_2020.chlorophyll
- id: third-13b
  question: third-13
  language: pandas
  code: |-
    d = bottle_1970_2020
    d = d[(d.line == 80) & (d.year == 2010)].dropna(subset=['chlorophyll'])
    answer = d.loc[d.groupby('station').chlorophyll.idxmax(), 'depth'].mean()
  answer: '19.75'
  mistake: Finds one maximum per station rather than per cast, merging the year's cruises.
  columns:
  - bottle_1970_2020.cast
  - bottle_1970_2020.station
- id: third-14a
  question: third-14
  language: sql
  code: SELECT median(salinity) FROM bottle_1970_2020 WHERE depth BETWEEN 100 AND 200 AND lon > -121 AND year = 1998
  answer: '33.879'
  mistake: Reverses the longitude test and selects the water east of 121 W.
  columns:
  - bottle_1970_2020.lon
- id: third-14b
  question: third-14
  language: pandas
  code: |-
    d = bottle_1970_2020
    answer = d[d.depth.between(100, 200) & (d.lon < 121) & (d.year == 1998)].salinity.median()
  answer: '33.767'
  mistake: Omits the minus sign on a western longitude, so every sample passes.
  columns:
  - bottle_1970_2020.lon
- id: third-15a
  question: third-15
  language: sql
  code: SELECT strftime(strptime(max(Date), '%m/%d/%Y'), '%Y-%m-%d') FROM bottle_cast_2000_2020 WHERE Sta_ID = '093.3 030.0'
  answer: '2002-11-11'
  mistake: Takes the maximum of month-first date strings, which sort by month.
  columns:
  - bottle_cast_2000_2020.Date
- id: third-15b
  question: third-15
  language: pandas
  code: |-
    import pandas as pd
    d = bottle_cast_2000_2020[bottle_cast_2000_2020.Sta_ID == '093.3 030.0']
    answer = pd.to_datetime(d.sort_values('Date', ascending=False).Date.iloc[0]).strftime('%Y-%m-%d')
  answer: '2002-11-11'
  mistake: Sorts the dates as text before parsing them.
  columns:
  - bottle_cast_2000_2020.Date
- id: third-16a
  question: third-16
  language: sql
  code: SELECT count(DISTINCT Cst_Cnt) FROM bottle_cast_2000_2020 WHERE Sta_ID LIKE '%090.0%' AND Year BETWEEN 2010 AND 2015
  answer: '459'
  mistake: The pattern also matches station 90 on other lines.
  columns:
  - bottle_cast_2000_2020.Sta_ID
- id: third-16b
  question: third-16
  language: pandas
  code: |-
    d = bottle_cast_2000_2020
    answer = d[d.Sta_ID.str.startswith('090.0') & d.Year.isin(range(2010, 2015))].Cst_Cnt.nunique()
  answer: '275'
  mistake: range() excludes its end, so 2015 is lost.
  columns:
  - bottle_cast_2000_2020.Year
- id: third-17a
  question: third-17
  language: sql
  code: SELECT (SELECT avg(T_degC) FROM bottle_cast_2000_2020 WHERE Year = 2015 AND Depthm <= 10) - (SELECT avg(T_degC) FROM bottle_cast_2000_2020 WHERE Year BETWEEN 2000 AND 2013)
  answer: '6.60934'
  mistake: Applies the depth limit to 2015 but not to the baseline.
  columns:
  - bottle_cast_2000_2020.Depthm
- id: third-17b
  question: third-17
  language: pandas
  code: |-
    d = bottle_cast_2000_2020[bottle_cast_2000_2020.Depthm <= 10]
    answer = d[d.Year == 2015].T_degC.mean() - d[d.Year < 2015].T_degC.mean()
  answer: '1.85081'
  mistake: The baseline also takes in the warm year 2014.
  columns:
  - bottle_cast_2000_2020.Year
- id: third-18a
  question: third-18
  language: sql
  code: SELECT 100.0 * sum(CASE WHEN O2ml_L < 0.5 THEN 1 ELSE 0 END) / count(*) FROM bottle_cast_2000_2020 WHERE Depthm > 400
  answer: '61.1365'
  mistake: The denominator includes bottles with no oxygen measurement.
  columns:
  - bottle_cast_2000_2020.O2ml_L
- id: third-18b
  question: third-18
  language: pandas
  code: |-
    d = bottle_cast_2000_2020.dropna(subset=['O2ml_L'])
    answer = 100 * ((d.Depthm > 400) & (d.O2ml_L < 0.5)).mean()
  answer: '5.96233'
  mistake: Divides by measurements at all depths rather than those deeper than 400 m.
  columns:
  - bottle_cast_2000_2020.Depthm
  - bottle_cast_2000_2020.O2ml_L
- id: third-19a
  question: third-19
  language: sql
  code: SELECT count(*) FROM carbonate_chem_bottle WHERE DIC_flag = 2
  answer: '4297'
  mistake: Counts rows flagged 2 even where DIC is missing.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.DIC_flag
- id: third-19b
  question: third-19
  language: pandas
  code: |-
    d = carbonate_chem_bottle.dropna()
    answer = int((d.DIC_flag == 2).sum())
  answer: '3596'
  mistake: A blanket dropna() discards good DIC values whose rows lack some other field.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.TA
  - carbonate_chem_bottle.CTDTEMP_ITS90
  - carbonate_chem_bottle.Salinity_PSS78
- id: third-20a
  question: third-20
  language: sql
  code: SELECT count(*) FROM carbonate_chem_bottle WHERE Ship_Name ILIKE '%Bell M. Shimada%'
  answer: '69'
  mistake: Misses the more common spelling of the name, without the full stop.
  columns:
  - carbonate_chem_bottle.Ship_Name
- id: third-20b
  question: third-20
  language: pandas
  code: answer = int((carbonate_chem_bottle.Ship_Name == 'RV BELL M SHIMADA').sum())
  answer: '718'
  mistake: Misses the spelling with a full stop.
  columns:
  - carbonate_chem_bottle.Ship_Name
- id: third-21a
  question: third-21
  language: sql
  code: SELECT regr_slope(DIC, Year_UTC) FROM carbonate_chem_bottle WHERE Depth <= 20 AND Station_ID LIKE '090.0 %'
  answer: '0.685901'
  mistake: Ignores the quality flag, keeping questionable and bad DIC values.
  columns:
  - carbonate_chem_bottle.DIC_flag
- id: third-21b
  question: third-21
  language: pandas
  code: |-
    import numpy as np
    d = carbonate_chem_bottle
    d = d[(d.DIC_flag == 2) & (d.Depth <= 20) & d.Station_ID.str.startswith('090.0')]
    g = d.groupby('Year_UTC').DIC.mean().dropna()
    answer = np.polyfit(g.index, g.values, 1)[0]
  answer: '0.750605'
  mistake: Fits annual means instead of the individual samples.
  columns:
  - carbonate_chem_bottle.Year_UTC
  - carbonate_chem_bottle.DIC
- id: third-22a
  question: third-22
  language: sql
  code: SELECT avg(TA) - avg(DIC) FROM carbonate_chem_bottle WHERE Depth <= 50 AND TA_flag = 2 AND DIC_flag = 2
  answer: '208.856'
  mistake: Subtracts means taken over different samples, as each column has its own gaps.
  columns:
  - carbonate_chem_bottle.TA
  - carbonate_chem_bottle.DIC
- id: third-22b
  question: third-22
  language: pandas
  code: |-
    d = carbonate_chem_bottle
    d = d[(d.Depth <= 50) & (d.TA_flag == 2) & (d.DIC_flag == 2)]
    answer = (d.DIC - d.TA).mean()
  answer: '-206.188'
  mistake: Subtracts in the wrong order.
  columns:
  - carbonate_chem_bottle.TA
  - carbonate_chem_bottle.DIC
- id: third-23a
  question: third-23
  language: sql
  code: SELECT avg(NULLIF("Merluccius.productus", 0)) FROM larvae_wide WHERE season = 'winter' AND year BETWEEN 2000 AND 2015
  answer: '240.961'
  mistake: Treats true zero catches as missing.
  columns:
  - larvae_wide.Merluccius.productus
- id: third-23b
  question: third-23
  language: pandas
  code: |-
    d = larvae_wide
    answer = d[(d.season == 'winter') & d.year.between(2000, 2015)].groupby('year')['Merluccius.productus'].mean().mean()
  answer: '64.4811'
  mistake: Takes an unweighted mean of yearly means instead of the mean per sample.
  columns:
  - larvae_wide.year
  - larvae_wide.Merluccius.productus
- id: third-24a
  question: third-24
  language: sql
  code: SELECT sum(Sebastes1) FROM larvae_wide WHERE year = 2010
  answer: '4393.6'
  mistake: Uses only the genus-level column and omits the rockfishes identified to species.
  columns:
  - larvae_wide.Sebastes1
  - larvae_wide.Sebastes.aurora
  - larvae_wide.Sebastes.diploproa
  - larvae_wide.Sebastes.goodei
  - larvae_wide.Sebastes.jordani
  - larvae_wide.Sebastes.levis
  - larvae_wide.Sebastes.paucispinis
- id: third-24b
  question: third-24
  language: pandas
  code: |-
    d = larvae_wide[larvae_wide.year == 2010]
    answer = d[[c for c in d.columns if c.startswith('Sebastes.')]].sum().sum()
  answer: '527.154'
  mistake: Sums the named species but misses the large genus-level column.
  columns:
  - larvae_wide.Sebastes1
- id: third-25a
  question: third-25
  language: sql
  code: SELECT count(DISTINCT S_S) FROM larvae_wide WHERE "Trachurus.symmetricus" > 0
  answer: '23'
  mistake: Counts station numbers without their lines.
  columns:
  - larvae_wide.S_S
  - larvae_wide.S_L
- id: third-25b
  question: third-25
  language: pandas
  code: answer = len(larvae_wide.loc[larvae_wide['Scomber.japonicus'] > 0, ['S_L', 'S_S']].drop_duplicates())
  answer: '61'
  mistake: Uses Pacific (chub) mackerel in place of jack mackerel.
  columns:
  - larvae_wide.Scomber.japonicus
  - larvae_wide.Trachurus.symmetricus
- id: third-26a
  question: third-26
  language: sql
  code: SELECT corr(e, l) FROM (SELECT year(s.time) AS y, sum(s.eggs_10m2) AS e, sum(w."Sardinops.sagax") AS l FROM sard_eggs s JOIN larvae_wide w ON year(s.time) = w.year GROUP BY 1)
  answer: '0.528647'
  mistake: Joins rows on year before aggregating and sums them, so the totals are multiplied by sampling effort.
  columns:
  - sard_eggs.time
  - sard_eggs.eggs_10m2
  - larvae_wide.year
  - larvae_wide.Sardinops.sagax
- id: third-26b
  question: third-26
  language: pandas
  code: |-
    import pandas as pd
    e = sard_eggs.groupby(sard_eggs.time.dt.year).eggs_10m2.mean()
    l = larvae_wide.groupby('year')['Sardinops.sagax'].mean()
    m = pd.concat([e, l], axis=1).fillna(0)
    answer = m.corr().iloc[0, 1]
  answer: '0.516109'
  mistake: An outer join filled with zeros brings in years that only one data set sampled.
  columns:
  - sard_eggs.time
  - sard_eggs.eggs_10m2
  - larvae_wide.year
- id: third-27a
  question: third-27
  language: sql
  code: SELECT avg("euphausiids Abundance (No. per m2)") FROM zooscan_PRPOOS_all WHERE Line = 80
  answer: '1099.41'
  mistake: Trusts the Line label, which in this file holds the station number.
  columns:
  - zooscan_PRPOOS_all.Line
  - zooscan_PRPOOS_all.Station
- id: third-27b
  question: third-27
  language: pandas
  code: |-
    d = zooscan_PRPOOS_all
    answer = d.loc[d.Line == 80, 'euphausiids Abundance (No. per m2)'].mean()
  answer: '1099.41'
  mistake: Filters on the mislabelled Line column and so selects station 80.
  columns:
  - zooscan_PRPOOS_all.Line
  - zooscan_PRPOOS_all.Station
- id: third-28a
  question: third-28
  language: sql
  code: SELECT Cruise FROM zooscan_PRPOOS_all GROUP BY 1 ORDER BY avg("copepoda_others Estimated C Biomass (mgC m-2)") DESC LIMIT 1
  answer: 200804JD
  mistake: Takes the residual copepod group for all copepods.
  columns:
  - zooscan_PRPOOS_all.copepoda_others Estimated C Biomass (mgC m-2)
- id: third-28b
  question: third-28
  language: pandas
  code: |-
    d = zooscan_PRPOOS_all
    cols = [c for c in d.columns if c.startswith('copepoda') and 'Biomass' in c]
    answer = d.loc[d[cols].sum(axis=1).idxmax(), 'Cruise']
  answer: 201104SH
  mistake: Returns the cruise of the single largest sample instead of the highest cruise mean.
  columns:
  - zooscan_PRPOOS_all.Cruise
- id: third-29a
  question: third-29
  language: sql
  code: SELECT avg(CASE WHEN "Day or Night" = 'Night' THEN "Abundance (No. per m2)" ELSE 0 END) / avg(CASE WHEN "Day or Night" = 'Day' THEN "Abundance (No. per m2)" ELSE 0 END) FROM zooscan_ostracods WHERE Line = 90
  answer: '1.03695'
  mistake: ELSE 0 turns the ratio of means into a ratio of sums over unequal sample counts.
  columns:
  - zooscan_ostracods.Day or Night
  - zooscan_ostracods.Abundance (No. per m2)
- id: third-29b
  question: third-29
  language: pandas
  code: |-
    d = zooscan_ostracods[zooscan_ostracods.Line == 90]
    h = d['Local time (PST)'].str[:2].astype(int)
    day = (h >= 6) & (h < 18)
    a = d['Abundance (No. per m2)']
    answer = a[~day].mean() / a[day].mean()
  answer: '1.18952'
  mistake: Defines day by fixed clock hours instead of using the recorded day or night label.
  columns:
  - zooscan_ostracods.Local time (PST)
  - zooscan_ostracods.Day or Night
- id: third-30a
  question: third-30
  language: sql
  code: SELECT sum("Estimated C Biomass (mgC m-2)") / sum("Abundance (No. per m2)") FROM zooscan_ostracods WHERE year("Station date"::DATE) BETWEEN 2015 AND 2020
  answer: '0.00460717'
  mistake: Leaves the result in milligrams.
  columns:
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: third-30b
  question: third-30
  language: pandas
  code: |-
    d = zooscan_ostracods[zooscan_ostracods['Station date'].str[:4].astype(int).between(2015, 2020)]
    answer = (1000 * d['Estimated C Biomass (mgC m-2)'] / d['Abundance (No. per m2)']).mean()
  answer: '5.82206'
  mistake: Averages per-sample ratios instead of dividing the totals.
  columns:
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
  - zooscan_ostracods.Abundance (No. per m2)
