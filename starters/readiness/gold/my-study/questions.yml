# Model-written questions on synthetic data.
questions:
- id: T1
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Alder?
  sql: select avg(temperature_c) from samples where lake = 'Alder'
- id: T2
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Birch?
  sql: select avg(temperature_c) from samples where lake = 'Birch'
- id: T3
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Cedar?
  sql: select avg(temperature_c) from samples where lake = 'Cedar'
- id: T4
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Dipper?
  sql: select avg(temperature_c) from samples where lake = 'Dipper'
- id: T5
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Egret?
  sql: select avg(temperature_c) from samples where lake = 'Egret'
- id: T6
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Finch?
  sql: select avg(temperature_c) from samples where lake = 'Finch'
- id: T7
  kind: number
  tol: {abs: 0.05}
  text: What is the mean temperature (deg C) of the samples from Grebe?
  sql: select avg(temperature_c) from samples where lake = 'Grebe'
- id: A1
  kind: text
  text: Which lake has the largest area?
  sql: select lake from lakes order by area_ha desc limit 1
