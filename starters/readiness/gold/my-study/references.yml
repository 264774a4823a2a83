# Accepted references. `leadline release add` and `leadline references decide` write this file.
format: 1
release: v1
releases:
- v1
questions:
  T1:
    accepted: '14.5'
    release: v1
    sql: 96f0dff5704e
  T2:
    accepted: '15.775'
    release: v1
    sql: 4f03c593272f
  T3:
    accepted: '14.674999999999999'
    release: v1
    sql: 7aacfc44a872
  T4:
    accepted: '14.925'
    release: v1
    sql: c33ce4d6491f
  T5:
    accepted: '14.825000000000001'
    release: v1
    sql: b1335a969bef
  T6:
    accepted: '14.15'
    release: v1
    sql: 4e194c3870f3
  T7:
    accepted: '16.425'
    release: v1
    sql: c26d46925d18
  A1:
    accepted: Grebe
    release: v1
    sql: 4dc6901b13c6
