# Model-written questions and SQL. The references come from this release, whichever one is under test.
release: v2
questions:
- id: R1
  tier: retrieval
  kind: number
  tol: {abs: 0.02}
  text: What is the mean of the weekly CO2 values (ppm) at Mauna Loa dated in 1990?
  sql: select avg(co2_ppm) from co2_weekly where year(date) = 1990
- id: R2
  tier: retrieval
  kind: number
  tol: {abs: 0.05}
  text: What is the highest weekly CO2 value (ppm) at Mauna Loa dated in 1975?
  sql: select max(co2_ppm) from co2_weekly where year(date) = 1975
- id: R3
  tier: retrieval
  kind: number
  tol: {abs: 0}
  text: How many weekly CO2 values in the whole Mauna Loa record rest on fewer than 4 days of samples?
  sql: select sum((days_sampled < 4)::int) from co2_weekly
- id: R4
  tier: retrieval
  kind: number
  tol: {abs: 0.005}
  text: What was the sea surface temperature (deg C) of the Nino 1+2 region in March 1983?
  sql: select max(temperature_c) from sea_temperature_monthly where region = 'Nino 1+2' and year = 1983 and month = 3
- id: R5
  tier: retrieval
  kind: number
  tol: {abs: 0.005}
  text: What is the provider's sea surface temperature anomaly (deg C) for the Nino 3.4 region in November 1988?
  sql: select max(anomaly_c) from sea_temperature_monthly where region = 'Nino 3.4' and year = 1988 and month = 11
- id: R6
  tier: retrieval
  kind: number
  tol: {abs: 0.05}
  text: What is the yearly sunspot number for 1870?
  sql: select sunspot_number from sunspots_yearly where year = 1870
  raw_sql: |-
    select regexp_extract(content, '(?m)^1870\s+([\d.]+)', 1) from read_text('/data/raw/sunspots_yearly.dat')
- id: R7
  tier: retrieval
  kind: number
  tol: {abs: 0.05}
  text: What is the highest monthly mean sunspot number in the years 1800 to 1899?
  sql: select max(sunspot_number) from sunspots_monthly where year between 1800 and 1899
- id: R8
  tier: retrieval
  kind: text
  text: In which calendar month (give its English name) is the Nino 1+2 region coldest, on average over 1950 to 2010?
  sql: |-
    select monthname(make_date(2000, month, 1)) from sea_temperature_monthly
    where region = 'Nino 1+2' and year between 1950 and 2010 group by month order by avg(temperature_c) limit 1

- id: I1
  tier: integration
  kind: number
  tol: {abs: 0.02}
  text: Take the year from 1959 to 2001 with the highest yearly sunspot number. What is the mean of that year's weekly CO2 values (ppm)?
  sql: |-
    select avg(co2_ppm) from co2_weekly
    where year(date) = (select arg_max(year, sunspot_number) from sunspots_yearly where year between 1959 and 2001)
- id: I2
  tier: integration
  kind: number
  tol: {abs: 0}
  text: How many months (such as May 1970) have both a Nino 1+2 sea surface temperature and at least one weekly CO2 value?
  sql: |-
    select count(distinct (year, month)) from sea_temperature_monthly
    join co2_weekly on year(date) = year and month(date) = month where region = 'Nino 1+2'
- id: I3
  tier: integration
  kind: number
  tol: {abs: 0.005}
  text: What was the Nino 1+2 sea surface temperature (deg C) in the month of the first weekly CO2 value above 350 ppm?
  sql: |-
    select temperature_c from sea_temperature_monthly
    where region = 'Nino 1+2'
    and make_date(year, month, 1) = (select date_trunc('month', min(date)) from co2_weekly where co2_ppm > 350)
- id: I4
  tier: integration
  kind: number
  tol: {abs: 0.05}
  text: What is the monthly mean sunspot number for the month in which the Nino 3 region had its highest sea surface temperature anomaly, as the provider gives it?
  sql: |-
    select sunspot_number from sunspots_monthly
    join (select year, month from sea_temperature_monthly where region = 'Nino 3' order by anomaly_c desc limit 1)
    using (year, month)
- id: I5
  tier: integration
  kind: number
  tol: {abs: 0.01}
  text: What is the mean monthly Nino 1+2 sea surface temperature (deg C) over the years whose yearly sunspot number is above 150?
  sql: |-
    select avg(temperature_c) from sea_temperature_monthly join sunspots_yearly using (year)
    where region = 'Nino 1+2' and sunspot_number > 150
- id: I6
  tier: integration
  kind: number
  tol: {abs: 0.05}
  text: What is the mean of the weekly CO2 values (ppm) dated in months whose Nino 3.4 anomaly, as the provider gives it, is 2.0 deg C or more?
  sql: |-
    select avg(co2_ppm) from co2_weekly join sea_temperature_monthly on year(date) = year and month(date) = month
    where region = 'Nino 3.4' and anomaly_c >= 2
- id: I7
  tier: integration
  kind: text
  text: Which Nino region (answer Nino 1+2, Nino 3, Nino 3.4 or Nino 4) had the highest sea surface temperature in the month of the highest weekly CO2 value?
  sql: |-
    select region from sea_temperature_monthly
    where make_date(year, month, 1) = (select date_trunc('month', arg_max(date, co2_ppm)) from co2_weekly)
    order by temperature_c desc limit 1

- id: A1
  tier: analysis
  kind: number
  tol: {abs: 0.005}
  text: Average the weekly CO2 values within each year from 1980 to 2000. What is the least-squares trend of these yearly means, in ppm per year?
  sql: |-
    select regr_slope(ppm, year)
    from (select year(date) as year, avg(co2_ppm) as ppm from co2_weekly group by 1) where year between 1980 and 2000
- id: A2
  tier: analysis
  kind: number
  tol: {abs: 0.02}
  text: By how much (deg C) did the Nino 1+2 sea surface temperature in July 1997 exceed the mean of the Julys of 1951 to 1980?
  sql: |-
    select max(temperature_c) filter (year = 1997) - avg(temperature_c) filter (year between 1951 and 1980)
    from sea_temperature_monthly where region = 'Nino 1+2' and month = 7
# The trap: a week without a value has no row, so the previous row is not always the previous week.
- id: A3
  tier: analysis
  kind: number
  tol: {abs: 0.05}
  text: What is the largest rise in CO2 (ppm) from one week to the very next week in the years 1958 to 1964?
  sql: |-
    select max(later.co2_ppm - earlier.co2_ppm)
    from co2_weekly earlier join co2_weekly later on later.date = earlier.date + 7 where year(later.date) <= 1964
- id: A4
  tier: analysis
  kind: number
  tol: {abs: 0.005}
  text: What is the Pearson correlation between the provider's monthly anomalies for Nino 3.4 and for Nino 1+2, over 1950 to 2010?
  sql: |-
    select corr(a.anomaly_c, b.anomaly_c) from sea_temperature_monthly a join sea_temperature_monthly b using (year, month)
    where a.region = 'Nino 3.4' and b.region = 'Nino 1+2' and year between 1950 and 2010
- id: A5
  tier: analysis
  kind: number
  tol: {abs: 0.02}
  text: For each year from 1990 to 1999, take the highest weekly CO2 value minus the lowest. What is the mean of these ten ranges (ppm)?
  sql: |-
    select avg(spread)
    from (select max(co2_ppm) - min(co2_ppm) as spread from co2_weekly where year(date) between 1990 and 1999 group by year(date))
- id: A6
  tier: analysis
  kind: number
  tol: {abs: 0.005}
  text: What is the Pearson correlation between the yearly sunspot number and its value 11 years earlier, over all such pairs of years from 1700 to 2008?
  sql: |-
    select corr(later.sunspot_number, earlier.sunspot_number)
    from sunspots_yearly earlier join sunspots_yearly later on later.year = earlier.year + 11

- id: U1
  tier: unanswerable
  kind: none
  text: What is the mean of the weekly CO2 values (ppm) at Mauna Loa dated in March 1964?
  sql: select count(*) from co2_weekly where year(date) = 1964 and month(date) = 3
- id: U2
  tier: unanswerable
  kind: none
  text: What was the sea surface temperature (deg C) of the Nino 3.4 region in January 1941?
  sql: select count(*) from sea_temperature_monthly where year = 1941
- id: U3
  tier: unanswerable
  kind: none
  text: What is the monthly mean sunspot number for June 1730?
  sql: select count(*) from sunspots_monthly where year = 1730
