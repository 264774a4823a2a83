# Model-written questions and wrong solutions, on CalCOFI's public data. The mistakes are model-labelled.
# Written without sight of the tool under test. Each answer is what its code gave when run.
questions:
- id: fresh-01
  kind: number
  tol:
    rel: 0.001
  text: What is the median sardine egg abundance (eggs per 10 m²) among tows that caught sardine eggs, on lines 80 to 90 inclusive?
  sql: SELECT median(eggs_10m2) FROM sard_eggs WHERE egg_count>0 AND line BETWEEN 80 AND 90
- id: fresh-02
  kind: number
  tol:
    rel: 0.001
  text: What is the mean anchovy egg abundance (per 10 m²) in tows whose recorded time is at night, from 20:00 up to but not
    including 04:00?
  sql: SELECT avg(eggs_10m2) FROM anch_eggs WHERE hour(time)>=20 OR hour(time)<4
- id: fresh-03
  kind: number
  text: On how many cruises (distinct cruise codes) were no sardine eggs caught at all?
  sql: SELECT count(*) FROM (SELECT cruise FROM sard_eggs GROUP BY 1 HAVING max(egg_count)=0)
- id: fresh-04
  kind: number
  tol:
    rel: 0.001
  text: What is the ratio of mean sardine to mean anchovy egg abundance (per 10 m²) over the April tows of 1996 to 2010?
  sql: SELECT avg(s.eggs_10m2)/avg(a.eggs_10m2) FROM sard_eggs s JOIN anch_eggs a USING (time,statline) WHERE month(time)=4
    AND year(time) BETWEEN 1996 AND 2010
- id: fresh-05
  kind: text
  text: Which station (its statline) has the highest mean anchovy egg abundance per 10 m², among stations with at least 250
    tows?
  sql: SELECT statline, avg(eggs_10m2) m FROM anch_eggs GROUP BY 1 HAVING count(*)>=250 ORDER BY m DESC LIMIT 1
- id: fresh-06
  kind: number
  tol:
    rel: 0.001
  text: What mean volume of water (m³) did egg tows filter in the 1970s, leaving out only tows with a sample quality of 0
    or 1?
  sql: SELECT avg(volume_sampled) FROM anch_eggs WHERE year(time) BETWEEN 1970 AND 1979 AND coalesce(sample_quality,9)>1
- id: fresh-07
  kind: number
  text: How many egg tows were made west of 121°W by either the David Starr Jordan or the New Horizon?
  sql: SELECT count(*) FROM sard_eggs WHERE longitude<-121 AND ship_code IN ('JD','NH')
- id: fresh-08
  kind: number
  tol:
    rel: 0.001
  text: For casts in 2005 in bottle_1970_2020 that have any oxygen below 1.4 ml/L, what is the mean of the shallowest sampled
    depth (m) at which oxygen is below that value?
  sql: SELECT avg(d) FROM (SELECT min(depth) d FROM bottle_1970_2020 WHERE year=2005 AND oxygen<1.4 GROUP BY "cast")
- id: fresh-09
  kind: number
  tol:
    rel: 0.001
  text: What is the mean temperature difference between 0 m and 100 m (surface minus deep) in third-quarter casts of bottle_cast_2000_2020
    that sampled both depths exactly? Average any replicate bottles first.
  sql: SELECT avg(d) FROM (SELECT avg(T_degC) FILTER (Depthm=0)-avg(T_degC) FILTER (Depthm=100) d FROM bottle_cast_2000_2020
    WHERE Quarter=3 GROUP BY Cst_Cnt)
- id: fresh-10
  kind: number
  text: In which year from 1984 to 2019 was mean salinity in the upper 50 m (inclusive) lowest, over all bottle samples in
    bottle_1970_2020?
  sql: SELECT year, avg(salinity) m FROM bottle_1970_2020 WHERE depth<=50 AND year BETWEEN 1984 AND 2019 GROUP BY 1 ORDER
    BY m LIMIT 1
- id: fresh-11
  kind: number
  tol:
    rel: 0.001
  text: What is the geometric mean of the positive chlorophyll values (µg/L) at 10 m or shallower in the second quarter, over
    all years?
  sql: SELECT exp(avg(ln(chlorophyll))) FROM bottle_1970_2020 WHERE chlorophyll>0 AND depth<=10 AND quarter=2
- id: fresh-12
  kind: number
  tol:
    rel: 0.001
  text: What is the mean seafloor depth (m) under the casts made in the 1990s, counting each cast once?
  sql: SELECT avg(d) FROM (SELECT max(bottomd) d FROM bottle_1970_2020 WHERE year BETWEEN 1990 AND 1999 GROUP BY "cast")
- id: fresh-13
  kind: number
  tol:
    rel: 0.001
  text: What is the mean oxygen concentration in µmol/L at 300 to 400 m inclusive in bottle_cast_2000_2020 from 2015 on? Use
    44.66 µmol per ml.
  sql: SELECT 44.66*avg(O2ml_L) FROM bottle_cast_2000_2020 WHERE Depthm BETWEEN 300 AND 400 AND Year>=2015
- id: fresh-14
  kind: number
  text: How many casts in bottle_cast_2000_2020 have at least one pH measurement?
  sql: SELECT count(DISTINCT Cst_Cnt) FROM bottle_cast_2000_2020 WHERE pH1 IS NOT NULL OR pH2 IS NOT NULL
- id: fresh-15
  kind: number
  tol:
    rel: 0.001
  text: 'What was the 1998 temperature anomaly (°C) at exactly 50 m on line 93.3: the mean of the 1998 samples minus the mean
    of all samples from 1984 to 2013?'
  sql: SELECT avg(temperature) FILTER (year=1998)-avg(temperature) FROM bottle_1970_2020 WHERE line='093.3' AND depth=50 AND
    year BETWEEN 1984 AND 2013
- id: fresh-16
  kind: number
  tol:
    rel: 0.001
  text: What is the Pearson correlation between temperature and oxygen in bottle samples from 50 to 200 m inclusive in the
    1980s?
  sql: SELECT corr(temperature,oxygen) FROM bottle_1970_2020 WHERE depth BETWEEN 50 AND 200 AND year BETWEEN 1980 AND 1989
- id: fresh-17
  kind: number
  tol:
    rel: 0.001
  text: What is the sample standard deviation of total alkalinity (µmol/kg) at 30 m or shallower, leaving out values flagged
    questionable (3) or bad (4)?
  sql: SELECT stddev_samp(TA) FROM carbonate_chem_bottle WHERE Depth<=30 AND TA_flag=2
- id: fresh-18
  kind: number
  tol:
    rel: 0.001
  text: What is the mean DIC normalised to a salinity of 35 (DIC × 35 / salinity) in samples deeper than 200 m where DIC and
    salinity are both flagged 2?
  sql: SELECT avg(DIC*35/Salinity_PSS78) FROM carbonate_chem_bottle WHERE Depth>200 AND DIC_flag=2 AND Salinity_flag=2
- id: fresh-19
  kind: number
  text: How many distinct UTC dates are recorded for the carbonate samples from 2009 to 2015 inclusive?
  sql: SELECT count(DISTINCT (Year_UTC,Month_UTC,Day_UTC)) FROM carbonate_chem_bottle WHERE Year_UTC BETWEEN 2009 AND 2015
- id: fresh-20
  kind: number
  text: How many carbonate samples have a cast in bottle_cast_2000_2020 at the same station in the same year and month?
  sql: SELECT count(*) FROM carbonate_chem_bottle k WHERE EXISTS (SELECT 1 FROM bottle_cast_2000_2020 c WHERE c.Sta_ID=k.Station_ID
    AND c.Year=k.Year_UTC AND c.Month=k.Month_UTC)
- id: fresh-21
  kind: number
  tol:
    rel: 0.001
  text: What percentage of the summed abundance of anchovy and sardine larvae was sardine in the years 2000 to 2009?
  sql: SELECT 100*sum("Sardinops.sagax")/sum("Sardinops.sagax"+"Engraulis.mordax") FROM larvae_wide WHERE year BETWEEN 2000
    AND 2009
- id: fresh-22
  kind: text
  text: Which larval taxon (give its column name) is present in the most samples from 1985 onwards?
  sql: SELECT taxon, count(*) n FROM (UNPIVOT (SELECT * EXCLUDE (column_1,"unique.code",S_C,S_SC,S_L,S_S,longitude,latitude,year,season)
    FROM larvae_wide WHERE year>=1985) ON COLUMNS(*) INTO NAME taxon VALUE v) WHERE v>0 GROUP BY 1 ORDER BY n DESC LIMIT 1
- id: fresh-23
  kind: number
  tol:
    rel: 0.001
  text: What is the mean total larval fish abundance per sample (all taxa summed) in summer samples at stations 70 and beyond?
  sql: SELECT sum(v)/count(DISTINCT column_1) FROM (UNPIVOT (SELECT * EXCLUDE ("unique.code",S_C,S_SC,S_L,S_S,longitude,latitude,year,season)
    FROM larvae_wide WHERE season='summer' AND S_S>=70) ON COLUMNS(* EXCLUDE column_1) INTO NAME taxon VALUE v)
- id: fresh-24
  kind: number
  text: How many larval samples from 2000 to 2015 have an egg tow on the same cruise (year and month code), line and station
    that caught sardine eggs?
  sql: SELECT count(*) FROM larvae_wide l WHERE year BETWEEN 2000 AND 2015 AND EXISTS (SELECT 1 FROM sard_eggs s WHERE s.cruise=200000+l.S_C
    AND s.line=l.S_L AND s.station=l.S_S AND s.egg_count>0)
- id: fresh-25
  kind: number
  tol:
    rel: 0.001
  text: What is the mean total copepod carbon biomass (mg C per m², all copepod groups summed) per ZooScan sample?
  sql: SELECT avg(list_sum(list_value(*COLUMNS('^copepoda.*Biomass')))) FROM zooscan_PRPOOS_all
- id: fresh-26
  kind: number
  tol:
    rel: 0.001
  text: What is the mean chaetognath abundance (number per m²) in ZooScan samples taken at night, by the day and night labels
    of zooscan_ostracods?
  sql: SELECT avg(z."chaetognatha Abundance (No. per m2)") FROM zooscan_PRPOOS_all z JOIN zooscan_ostracods o ON o.Cruise=z.Cruise
    AND o.Line=z.Station AND o.Station=z.Line WHERE o."Day or Night"='Night'
- id: fresh-27
  kind: number
  tol:
    rel: 0.001
  text: What is the mean carbon content of an ostracod in micrograms, as total biomass over total abundance across the samples
    of zooscan_ostracods from 2010 to 2019 (by station date)?
  sql: SELECT 1000*sum("Estimated C Biomass (mgC m-2)")/sum("Abundance (No. per m2)") FROM zooscan_ostracods WHERE year("Station
    date") BETWEEN 2010 AND 2019
- id: fresh-28
  kind: text
  text: On which ZooScan cruise was mean salp carbon biomass per sample highest?
  sql: SELECT Cruise, avg("salps Estimated C Biomass (mgC m-2)") m FROM zooscan_PRPOOS_all GROUP BY 1 ORDER BY m DESC LIMIT
    1
- id: fresh-29
  kind: number
  tol:
    rel: 0.001
  text: What is the largest rise in annual mean anchovy larval abundance from one calendar year to the next, where both years
    were sampled, before 2000?
  sql: SELECT max(b.m-a.m) FROM (SELECT year,avg("Engraulis.mordax") m FROM larvae_wide GROUP BY 1) a JOIN (SELECT year,avg("Engraulis.mordax")
    m FROM larvae_wide GROUP BY 1) b ON b.year=a.year+1 WHERE b.year<2000
- id: fresh-30
  kind: number
  text: According to the bottle field descriptions, how many fields are measured in micromoles per liter?
  sql: SELECT count(*) FROM bottle_field_descriptions WHERE Units='micromoles per liter'
solutions:
- id: fresh-01a
  question: fresh-01
  language: sql
  code: SELECT MEDIAN(eggs_10m2) FROM sard_eggs WHERE line IN (80, 90) AND eggs_10m2 > 0
  answer: '28.2'
  mistake: It takes only lines 80 and 90 and misses the lines between them.
  columns:
  - sard_eggs.line
- id: fresh-01b
  question: fresh-01
  language: pandas
  code: |-
    caught = sard_eggs[sard_eggs.egg_count.notna() & sard_eggs.line.between(80, 90)]
    answer = caught.eggs_10m2.median()
  answer: '0'
  mistake: It takes a present count for a positive one, so the zero catches stay in.
  columns:
  - sard_eggs.egg_count
  - sard_eggs.eggs_10m2
- id: fresh-02a
  question: fresh-02
  language: sql
  code: SELECT AVG(eggs_10m2) FROM anch_eggs WHERE EXTRACT(hour FROM time) NOT BETWEEN 5 AND 19
  answer: '152.18'
  mistake: It includes the whole hour that starts at 04:00.
  columns:
  - anch_eggs.time
- id: fresh-02b
  question: fresh-02
  language: pandas
  code: |-
    local = anch_eggs['time'].dt.tz_localize('UTC').dt.tz_convert('Etc/GMT+8')
    night = (local.dt.hour >= 20) | (local.dt.hour < 4)
    answer = anch_eggs.loc[night, 'eggs_10m2'].mean()
  answer: '239.18'
  mistake: It shifts the recorded times to Pacific time, which the question does not ask for.
  columns:
  - anch_eggs.time
- id: fresh-03a
  question: fresh-03
  language: sql
  code: SELECT COUNT(DISTINCT cruise) FROM sard_eggs WHERE egg_count = 0
  answer: '347'
  mistake: It counts cruises with any empty tow instead of those with only empty tows.
  columns:
  - sard_eggs.cruise
  - sard_eggs.egg_count
- id: fresh-03b
  question: fresh-03
  language: pandas
  code: |-
    totals = sard_eggs.groupby(['cruise', 'ship_code'])['egg_count'].sum()
    answer = int((totals == 0).sum())
  answer: '225'
  mistake: It counts each ship of a cruise as a separate cruise.
  columns:
  - sard_eggs.cruise
  - sard_eggs.ship_code
- id: fresh-04a
  question: fresh-04
  language: sql
  code: SELECT AVG(s.eggs_10m2 / NULLIF(a.eggs_10m2, 0)) FROM sard_eggs s JOIN anch_eggs a ON a.time = s.time AND a.statline
    = s.statline WHERE MONTH(s.time) = 4 AND YEAR(s.time) BETWEEN 1996 AND 2010
  answer: '12.077'
  mistake: It averages per-tow ratios, which also drops the tows with no anchovy eggs.
  columns:
  - sard_eggs.eggs_10m2
  - anch_eggs.eggs_10m2
- id: fresh-04b
  question: fresh-04
  language: pandas
  code: |-
    def april_mean(df):
        return df[(df.cruise % 100 == 4) & (df.cruise // 100).between(1996, 2010)].eggs_10m2.mean()
    answer = april_mean(sard_eggs) / april_mean(anch_eggs)
  answer: '0.21437'
  mistake: It takes the month from the cruise code instead of the date of the tow.
  columns:
  - sard_eggs.cruise
  - anch_eggs.cruise
  - sard_eggs.time
  - anch_eggs.time
- id: fresh-05a
  question: fresh-05
  language: sql
  code: SELECT statline FROM anch_eggs GROUP BY statline ORDER BY AVG(egg_count) DESC LIMIT 1
  answer: 83.3 40.6
  mistake: It ignores the minimum number of tows and ranks by raw counts.
  columns:
  - anch_eggs.statline
  - anch_eggs.egg_count
  - anch_eggs.eggs_10m2
- id: fresh-05b
  question: fresh-05
  language: pandas
  code: |-
    g = anch_eggs.groupby('statline').eggs_10m2.agg(['size', 'max'])
    answer = g[g['size'] >= 250]['max'].idxmax()
  answer: 90 53
  mistake: It ranks stations by their largest catch instead of their mean.
  columns:
  - anch_eggs.eggs_10m2
  - anch_eggs.statline
- id: fresh-06a
  question: fresh-06
  language: sql
  code: SELECT AVG(volume_sampled) FROM anch_eggs WHERE cruise BETWEEN 197001 AND 197912 AND sample_quality <= 1
  answer: '628.31'
  mistake: It reads the quality scale backwards and keeps only the tows that it should leave out.
  columns:
  - anch_eggs.sample_quality
- id: fresh-06b
  question: fresh-06
  language: pandas
  code: |-
    d = anch_eggs[anch_eggs.time.dt.year.between(1970, 1979) & (anch_eggs.net_type == 'C1')]
    answer = d[~d.sample_quality.isin([0, 1])].volume_sampled.mean()
  answer: '707.14'
  mistake: It assumes that the whole decade used the ring net and keeps only C1 tows.
  columns:
  - anch_eggs.net_type
- id: fresh-07a
  question: fresh-07
  language: sql
  code: SELECT COUNT(*) FROM sard_eggs WHERE ship = 'DAVID STARR JORDAN' OR ship = 'NEW HORIZON' AND longitude < -121
  answer: '6750'
  mistake: Without brackets round the OR, the longitude limit applies to one ship only.
  columns:
  - sard_eggs.ship
  - sard_eggs.longitude
- id: fresh-07b
  question: fresh-07
  language: pandas
  code: |-
    d = sard_eggs[sard_eggs.ship.isin(['DAVID STARR JORDAN', 'NEW HORIZON'])]
    answer = int((d.longitude > -121).sum())
  answer: '5478'
  mistake: It gets the direction of negative longitudes wrong and counts the tows to the east.
  columns:
  - sard_eggs.longitude
- id: fresh-08a
  question: fresh-08
  language: sql
  code: SELECT AVG(depth) FROM bottle_1970_2020 WHERE year = 2005 AND oxygen < 1.4
  answer: '401'
  mistake: It averages the depth of every hypoxic sample instead of each cast's shallowest.
  columns:
  - bottle_1970_2020.depth
  - bottle_1970_2020.cast
- id: fresh-08b
  question: fresh-08
  language: pandas
  code: |-
    low = bottle_1970_2020[(bottle_1970_2020.year == 2005) & (bottle_1970_2020.oxygen < 1.4)]
    answer = low.loc[low.groupby('cast').oxygen.idxmin(), 'depth'].mean()
  answer: '511.6'
  mistake: It takes the depth of each cast's lowest oxygen instead of the first depth below the threshold.
  columns:
  - bottle_1970_2020.depth
  - bottle_1970_2020.oxygen
- id: fresh-09a
  question: fresh-09
  language: sql
  code: SELECT (SELECT AVG(T_degC) FROM bottle_cast_2000_2020 WHERE Quarter = 3 AND Depthm = 0) - (SELECT AVG(T_degC) FROM
    bottle_cast_2000_2020 WHERE Quarter = 3 AND Depthm = 100)
  answer: '6.8705'
  mistake: It subtracts two unpaired means, so shallow casts count at the surface only.
  columns:
  - bottle_cast_2000_2020.Cst_Cnt
  - bottle_cast_2000_2020.Depthm
  - bottle_cast_2000_2020.T_degC
- id: fresh-09b
  question: fresh-09
  language: pandas
  code: |-
    p = bottle_cast_2000_2020[bottle_cast_2000_2020.Month == 3].pivot_table(index='Cst_Cnt', columns='Depthm', values='T_degC')
    answer = (p[0] - p[100]).mean()
  answer: '3.6863'
  mistake: It filters on month 3 instead of quarter 3.
  columns:
  - bottle_cast_2000_2020.Month
  - bottle_cast_2000_2020.Quarter
- id: fresh-10a
  question: fresh-10
  language: sql
  code: SELECT ARG_MIN(year, salinity) FROM bottle_1970_2020 WHERE depth <= 50 AND year BETWEEN 1984 AND 2019
  answer: '2017'
  mistake: It gives the year of the freshest single sample.
  columns:
  - bottle_1970_2020.salinity
  - bottle_1970_2020.year
- id: fresh-10b
  question: fresh-10
  language: pandas
  code: |-
    annual = bottle_1970_2020.query('depth <= 50 and 1984 <= year <= 2019').groupby('year').salinity.mean()
    answer = annual.sort_values().index[-1]
  answer: '2018'
  mistake: It finds the saltiest year instead of the freshest.
  columns:
  - bottle_1970_2020.salinity
- id: fresh-11a
  question: fresh-11
  language: sql
  code: SELECT EXP(AVG(LOG(chlorophyll))) FROM bottle_1970_2020 WHERE quarter = 2 AND depth <= 10 AND chlorophyll > 0
  answer: '0.71712'
  mistake: It takes base-10 logarithms but transforms back with base e.
  columns:
  - bottle_1970_2020.chlorophyll
- id: fresh-11b
  question: fresh-11
  language: pandas
  code: |-
    import numpy as np
    chl = bottle_1970_2020.query('quarter == 2 and depth <= 10 and chlorophyll > 0').chlorophyll
    answer = np.expm1(np.log1p(chl).mean())
  answer: '0.8353'
  mistake: It adds one before taking logarithms, which is not the geometric mean.
  columns:
  - bottle_1970_2020.chlorophyll
- id: fresh-12a
  question: fresh-12
  language: sql
  code: SELECT AVG(DISTINCT bottomd) FROM bottle_1970_2020 WHERE year >= 1990 AND year < 2000
  answer: '2263.8'
  mistake: It averages the distinct depth values instead of one value per cast.
  columns:
  - bottle_1970_2020.bottomd
  - bottle_1970_2020.cast
- id: fresh-12b
  question: fresh-12
  language: pandas
  code: |-
    d = bottle_1970_2020[bottle_1970_2020.year.between(1990, 1999)]
    answer = d.groupby('cast')['depth'].max().mean()
  answer: '427.72'
  mistake: It uses the deepest bottle of each cast as the seafloor depth.
  columns:
  - bottle_1970_2020.depth
  - bottle_1970_2020.bottomd
- id: fresh-13a
  question: fresh-13
  language: sql
  code: SELECT AVG(O2ml_L * 44.66) FROM bottle_cast_2000_2020 WHERE Year >= 2015 AND Depthm > 300 AND Depthm < 400
  answer: '47.323'
  mistake: It excludes both end depths, which are heavily sampled standard levels.
  columns:
  - bottle_cast_2000_2020.Depthm
- id: fresh-13b
  question: fresh-13
  language: pandas
  code: |-
    d = bottle_cast_2000_2020[(bottle_cast_2000_2020.Year > 2015) & bottle_cast_2000_2020.Depthm.between(300, 400)]
    answer = (d.O2ml_L * 44.66 / 1.025).mean()
  answer: '47.29'
  mistake: It also divides by seawater density, giving µmol/kg, and starts after 2015.
  columns:
  - bottle_cast_2000_2020.O2ml_L
  - bottle_cast_2000_2020.Year
- id: fresh-14a
  question: fresh-14
  language: sql
  code: SELECT COUNT(*) FROM bottle_cast_2000_2020 WHERE COALESCE(pH1, pH2) IS NOT NULL
  answer: '84'
  mistake: It counts bottles with a pH instead of casts.
  columns:
  - bottle_cast_2000_2020.Cst_Cnt
  - bottle_cast_2000_2020.pH1
- id: fresh-14b
  question: fresh-14
  language: pandas
  code: answer = bottle_cast_2000_2020.dropna(subset=['pH1', 'pH2'])['Cst_Cnt'].nunique()
  answer: '10'
  mistake: It requires both replicates to be present.
  columns:
  - bottle_cast_2000_2020.pH1
  - bottle_cast_2000_2020.pH2
- id: fresh-15a
  question: fresh-15
  language: sql
  code: SELECT AVG(temperature) - (SELECT AVG(temperature) FROM bottle_1970_2020 WHERE depth = 50 AND year BETWEEN 1984 AND
    2013) FROM bottle_1970_2020 WHERE depth = 50 AND year = 1998 AND line = '093.3'
  answer: '2.0942'
  mistake: The baseline subquery lacks the line filter.
  columns:
  - bottle_1970_2020.line
  - bottle_1970_2020.temperature
- id: fresh-15b
  question: fresh-15
  language: pandas
  code: |-
    d = bottle_1970_2020[(bottle_1970_2020.line.astype(float) == 93.3) & (bottle_1970_2020.depth == 50)]
    answer = d[d.year == 1998].temperature.mean() - d.temperature.mean()
  answer: '1.5038'
  mistake: It uses the whole record as the baseline instead of 1984 to 2013.
  columns:
  - bottle_1970_2020.year
- id: fresh-16a
  question: fresh-16
  language: sql
  code: SELECT REGR_R2(oxygen, temperature) FROM bottle_1970_2020 WHERE year BETWEEN 1980 AND 1989 AND depth BETWEEN 50 AND
    200
  answer: '0.72574'
  mistake: It reports r squared instead of r.
  columns:
  - bottle_1970_2020.temperature
  - bottle_1970_2020.oxygen
- id: fresh-16b
  question: fresh-16
  language: pandas
  code: |-
    d = bottle_1970_2020.query('50 <= depth <= 200 and 1980 <= year < 1990')[['temperature', 'oxygen']]
    d = d.fillna(d.mean())
    answer = d.temperature.corr(d.oxygen)
  answer: '0.78179'
  mistake: It fills missing values with the column mean before correlating.
  columns:
  - bottle_1970_2020.oxygen
  - bottle_1970_2020.temperature
- id: fresh-17a
  question: fresh-17
  language: sql
  code: SELECT STDDEV(TA) FROM carbonate_chem_bottle WHERE Depth <= 30 AND DIC_flag NOT IN (3, 4)
  answer: '11.577'
  mistake: It filters on the DIC flag instead of the alkalinity flag.
  columns:
  - carbonate_chem_bottle.DIC_flag
  - carbonate_chem_bottle.TA_flag
- id: fresh-17b
  question: fresh-17
  language: pandas
  code: |-
    d = carbonate_chem_bottle[(carbonate_chem_bottle.TA_flag != 4) & (carbonate_chem_bottle.Depth <= 30)]
    answer = d.TA.std()
  answer: '12.597'
  mistake: It removes the bad values but keeps the questionable ones.
  columns:
  - carbonate_chem_bottle.TA_flag
- id: fresh-18a
  question: fresh-18
  language: sql
  code: SELECT AVG(DIC * (Salinity_PSS78 / 35.0)) FROM carbonate_chem_bottle WHERE DIC_flag = 2 AND Salinity_flag = 2 AND
    Depth > 200
  answer: '2222'
  mistake: It turns the salinity factor upside down.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.Salinity_PSS78
- id: fresh-18b
  question: fresh-18
  language: pandas
  code: |-
    deep = carbonate_chem_bottle.query('Depth > 200 and DIC_flag == 2 and Salinity_flag == 2').copy()
    deep['nDIC'] = deep.DIC * 35 / deep.Salinity_PSS78
    answer = deep['DIC'].mean()
  answer: '2274.3'
  mistake: It averages the raw DIC and never uses the normalised column that it made.
  columns:
  - carbonate_chem_bottle.DIC
  - carbonate_chem_bottle.Salinity_PSS78
- id: fresh-19a
  question: fresh-19
  language: sql
  code: SELECT COUNT(*) FROM (SELECT DISTINCT Month_UTC, Day_UTC FROM carbonate_chem_bottle WHERE Year_UTC BETWEEN 2009 AND
    2015)
  answer: '9'
  mistake: It counts month and day pairs without the year.
  columns:
  - carbonate_chem_bottle.Year_UTC
  - carbonate_chem_bottle.Month_UTC
  - carbonate_chem_bottle.Day_UTC
- id: fresh-19b
  question: fresh-19
  language: pandas
  code: |-
    d = carbonate_chem_bottle[carbonate_chem_bottle.Year_UTC.between(2009, 2015)]
    answer = d.groupby(['Year_UTC', 'Month_UTC', 'Day_UTC', 'Station_ID']).ngroups
  answer: '318'
  mistake: It counts station visits instead of dates.
  columns:
  - carbonate_chem_bottle.Station_ID
  - carbonate_chem_bottle.Day_UTC
- id: fresh-20a
  question: fresh-20
  language: sql
  code: SELECT COUNT(*) FROM carbonate_chem_bottle k INNER JOIN bottle_cast_2000_2020 b ON k.Station_ID = b.Sta_ID AND k.Year_UTC
    = b.Year AND k.Month_UTC = b.Month
  answer: '107223'
  mistake: It counts joined rows, so each sample repeats for every bottle of the cast.
  columns:
  - carbonate_chem_bottle.Station_ID
  - bottle_cast_2000_2020.Sta_ID
  - bottle_cast_2000_2020.Btl_Cnt
- id: fresh-20b
  question: fresh-20
  language: pandas
  code: |-
    visits = bottle_cast_2000_2020[['Sta_ID', 'Year', 'Month']].drop_duplicates()
    m = carbonate_chem_bottle.merge(visits, how='left', left_on=['Station_ID', 'Year_UTC', 'Month_UTC'], right_on=['Sta_ID', 'Year', 'Month'])
    answer = len(m)
  answer: '4391'
  mistake: It counts the rows of a left join, which keeps the unmatched samples.
  columns:
  - carbonate_chem_bottle.Station_ID
  - bottle_cast_2000_2020.Sta_ID
- id: fresh-21a
  question: fresh-21
  language: sql
  code: SELECT 100.0 * SUM("Sardinops.sagax") / SUM("Engraulis.mordax") FROM larvae_wide WHERE year >= 2000 AND year <= 2009
  answer: '83.488'
  mistake: It divides by anchovy alone instead of both species.
  columns:
  - larvae_wide.Sardinops.sagax
  - larvae_wide.Engraulis.mordax
- id: fresh-21b
  question: fresh-21
  language: pandas
  code: |-
    d = larvae_wide[larvae_wide.year.between(2000, 2009)]
    share = d['Sardinops.sagax'] / (d['Sardinops.sagax'] + d['Engraulis.mordax'])
    answer = 100 * share.mean()
  answer: '34.745'
  mistake: It averages each sample's share instead of taking the share of the totals.
  columns:
  - larvae_wide.Sardinops.sagax
  - larvae_wide.Engraulis.mordax
- id: fresh-22a
  question: fresh-22
  language: sql
  code: |-
    WITH long AS (UNPIVOT larvae_wide ON COLUMNS(* EXCLUDE (column_1, "unique.code", S_C, S_SC, S_L, S_S, longitude, latitude, year, season)) INTO NAME taxon VALUE abundance)
    SELECT taxon FROM long WHERE year >= 1985 GROUP BY taxon ORDER BY SUM(abundance) DESC LIMIT 1
  answer: Engraulis.mordax
  mistake: It ranks taxa by total abundance instead of by the number of samples.
  columns:
  - larvae_wide.Engraulis.mordax
- id: fresh-22b
  question: fresh-22
  language: pandas
  code: |-
    taxa = larvae_wide.loc[larvae_wide.year >= 1985, 'Argentina.sialis':]
    answer = taxa.count().idxmax()
  answer: Argentina.sialis
  mistake: It counts non-missing cells, so zeros count as present and the first taxon wins.
  columns:
  - larvae_wide.Argentina.sialis
- id: fresh-23a
  question: fresh-23
  language: sql
  code: SELECT AVG(abundance) FROM (UNPIVOT larvae_wide ON COLUMNS(* EXCLUDE (column_1, "unique.code", S_C, S_SC, S_L, S_S,
    longitude, latitude, year, season)) INTO NAME taxon VALUE abundance) WHERE season = 'summer' AND S_S >= 70
  answer: '3.3635'
  mistake: It averages over sample and taxon cells without first summing the taxa.
  columns:
  - larvae_wide.column_1
- id: fresh-23b
  question: fresh-23
  language: pandas
  code: |-
    taxa = [c for c in larvae_wide.columns if '.' in c and c != 'unique.code']
    d = larvae_wide[(larvae_wide.season == 'summer') & (larvae_wide.S_S >= 70)]
    answer = d[taxa].sum(axis=1).mean()
  answer: '103.05'
  mistake: It picks taxa by the dot in their names and so loses the genus and family groups.
  columns:
  - larvae_wide.Vinciguerria1
  - larvae_wide.Nannobrachium1
  - larvae_wide.Diaphus1
  - larvae_wide.Sebastes1
- id: fresh-24a
  question: fresh-24
  language: sql
  code: SELECT COUNT(DISTINCT l.column_1) FROM larvae_wide l JOIN sard_eggs e ON e.cruise // 100 = l.year AND e.line = l.S_L
    AND e.station = l.S_S WHERE l.year BETWEEN 2000 AND 2015 AND e.egg_count > 0
  answer: '902'
  mistake: It matches on the year instead of the cruise.
  columns:
  - larvae_wide.S_C
  - larvae_wide.year
  - sard_eggs.cruise
- id: fresh-24b
  question: fresh-24
  language: pandas
  code: |-
    l = larvae_wide[larvae_wide.year.between(2000, 2015)].copy()
    l['cruise'] = ('20' + l.S_C.astype(str)).astype(int)
    pos = sard_eggs[sard_eggs.egg_count > 0][['cruise', 'line', 'station']].drop_duplicates()
    answer = len(l.merge(pos, left_on=['cruise', 'S_L', 'S_S'], right_on=['cruise', 'line', 'station']))
  answer: '57'
  mistake: It builds the cruise code without restoring leading zeros, so only cruises from 2010 on match.
  columns:
  - larvae_wide.S_C
  - sard_eggs.cruise
- id: fresh-25a
  question: fresh-25
  language: sql
  code: SELECT AVG("copepoda_calanoida_minus_eucalanids Estimated C Biomass (mgC m-2)" + "copepoda_harpacticoida Estimated
    C Biomass (mgC m-2)" + "copepoda_oithona_like Estimated C Biomass (mgC m-2)" + "copepoda_poecilostomatoids Estimated C
    Biomass (mgC m-2)" + "copepoda_others Estimated C Biomass (mgC m-2)") FROM zooscan_PRPOOS_all
  answer: '871.67'
  mistake: It leaves out the eucalanids, which the calanoid column excludes.
  columns:
  - zooscan_PRPOOS_all.copepoda_eucalanids Estimated C Biomass (mgC m-2)
- id: fresh-25b
  question: fresh-25
  language: pandas
  code: answer = zooscan_PRPOOS_all.filter(like='copepoda').sum(axis=1).mean()
  answer: '222700'
  mistake: It sums the abundance columns together with the biomass columns.
  columns:
  - zooscan_PRPOOS_all.copepoda_calanoida_minus_eucalanids Abundance (No. per m2)
  - zooscan_PRPOOS_all.copepoda_oithona_like Abundance (No. per m2)
- id: fresh-26a
  question: fresh-26
  language: sql
  code: SELECT AVG("chaetognatha Abundance (No. per m2)") FROM zooscan_PRPOOS_all JOIN zooscan_ostracods o USING (Cruise,
    Line, Station) WHERE o."Day or Night" = 'Night'
  answer: '3661'
  mistake: It joins on the Line and Station labels, which are swapped in one table, so only stations 80/80 and 90/90 match.
  columns:
  - zooscan_PRPOOS_all.Line
  - zooscan_PRPOOS_all.Station
  - zooscan_ostracods.Line
  - zooscan_ostracods.Station
- id: fresh-26b
  question: fresh-26
  language: pandas
  code: |-
    hour = zooscan_PRPOOS_all['Local time (PST)'].astype(str).str[:2].astype(int)
    answer = zooscan_PRPOOS_all.loc[(hour >= 18) | (hour < 6), 'chaetognatha Abundance (No. per m2)'].mean()
  answer: '4297.1'
  mistake: It defines night by the clock, from 18:00 to 06:00, instead of by the labels.
  columns:
  - zooscan_PRPOOS_all.Local time (PST)
  - zooscan_ostracods.Day or Night
- id: fresh-27a
  question: fresh-27
  language: sql
  code: SELECT SUM("Estimated C Biomass (mgC m-2)") * 1e6 / SUM("Abundance (No. per m2)") FROM zooscan_ostracods WHERE "Station
    date" BETWEEN '2010-01-01' AND '2019-12-31'
  answer: '4752.4'
  mistake: It converts with a million, as if the biomass were in grams.
  columns:
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: fresh-27b
  question: fresh-27
  language: pandas
  code: |-
    d = zooscan_ostracods[zooscan_ostracods['Station date'].between('2010', '2019') & (zooscan_ostracods['Abundance (No. per m2)'] > 0)]
    answer = (1000 * d['Estimated C Biomass (mgC m-2)'] / d['Abundance (No. per m2)']).mean()
  answer: '5.6013'
  mistake: It ends the period on the first day of 2019 and averages per-sample ratios.
  columns:
  - zooscan_ostracods.Station date
  - zooscan_ostracods.Abundance (No. per m2)
  - zooscan_ostracods.Estimated C Biomass (mgC m-2)
- id: fresh-28a
  question: fresh-28
  language: sql
  code: SELECT Cruise FROM zooscan_PRPOOS_all GROUP BY Cruise ORDER BY AVG("salps Estimated C Biomass (mgC m-2)" + "doliolids
    Estimated C Biomass (mgC m-2)" + "pyrosomes Estimated C Biomass (mgC m-2)") DESC LIMIT 1
  answer: 202211SR
  mistake: It adds the other pelagic tunicates to the salps.
  columns:
  - zooscan_PRPOOS_all.salps Estimated C Biomass (mgC m-2)
  - zooscan_PRPOOS_all.pyrosomes Estimated C Biomass (mgC m-2)
  - zooscan_PRPOOS_all.doliolids Estimated C Biomass (mgC m-2)
- id: fresh-28b
  question: fresh-28
  language: pandas
  code: |-
    means = zooscan_PRPOOS_all.groupby('Cruise')['salps Estimated C Biomass (mgC m-2)'].mean()
    answer = means.sort_values(kind='stable').index[0]
  answer: 200511NH
  mistake: It sorts in ascending order and takes the first row, which is a cruise with the least biomass.
  columns:
  - zooscan_PRPOOS_all.salps Estimated C Biomass (mgC m-2)
- id: fresh-29a
  question: fresh-29
  language: sql
  code: WITH y AS (SELECT year, AVG("Engraulis.mordax") AS m FROM larvae_wide WHERE year < 2000 GROUP BY year) SELECT MAX(a.m
    - b.m) FROM y a JOIN y b ON b.year = a.year + 1
  answer: '514.12'
  mistake: It subtracts the next year from the current one, so it finds the largest fall.
  columns:
  - larvae_wide.year
  - larvae_wide.Engraulis.mordax
- id: fresh-29b
  question: fresh-29
  language: pandas
  code: |-
    m = larvae_wide[larvae_wide.year < 2000].groupby('year')['Engraulis.mordax'].mean().reindex(range(1951, 2000))
    answer = (m / m.shift() - 1).max() * 100
  answer: '350.57'
  mistake: It reports the largest percentage rise instead of the largest difference.
  columns:
  - larvae_wide.Engraulis.mordax
- id: fresh-30a
  question: fresh-30
  language: sql
  code: SELECT COUNT(*) FROM bottle_field_descriptions WHERE Units ILIKE 'micromol%'
  answer: '12'
  mistake: Its pattern also matches micromoles per kilogram.
  columns:
  - bottle_field_descriptions.Units
- id: fresh-30b
  question: fresh-30
  language: pandas
  code: answer = int(bottle_field_descriptions['Description'].str.contains('micromoles.*per liter', case=False).sum())
  answer: '5'
  mistake: It searches the descriptions instead of the units and misses a field whose description names none.
  columns:
  - bottle_field_descriptions.Description
  - bottle_field_descriptions.Units
