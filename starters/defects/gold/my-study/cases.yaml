bases:
  avon: bases/avon.csv
  brue: bases/brue.csv
  colne: bases/colne.csv
  dart: bases/dart.csv
  eden: bases/eden.csv
  frome: bases/frome.csv
cases:
  - {id: avon-none, base: avon, defect: none, expect: {status: clean}}
  - {id: avon-fahrenheit, base: avon, defect: fahrenheit, expect: {status: faulty, include: [temperature_c], exclude: [ph]}}
  - {id: avon-gap, base: avon, defect: gap, expect: {status: faulty}}
  - {id: brue-none, base: brue, defect: none, expect: {status: clean}}
  - {id: brue-swapped, base: brue, defect: swapped, expect: {status: faulty, include: [ph]}}
  - {id: brue-late, base: brue, defect: late, expect: {status: faulty, include: [date]}}
  - {id: colne-none, base: colne, defect: none, expect: {status: clean}}
  - {id: colne-doubled, base: colne, defect: doubled, expect: {status: faulty}}
  - {id: colne-logger-code, base: colne, defect: logger-code, expect: {status: faulty, include: [oxygen_mg_l]}}
  - {id: dart-none, base: dart, defect: none, expect: {status: clean}}
  - {id: dart-gap, base: dart, defect: gap, expect: {status: faulty}}
  - {id: dart-fahrenheit, base: dart, defect: fahrenheit, expect: {status: faulty, include: [temperature_c], exclude: [ph]}}
  - {id: eden-none, base: eden, defect: none, expect: {status: clean}}
  - {id: eden-late, base: eden, defect: late, expect: {status: faulty, include: [date]}}
  - {id: eden-swapped, base: eden, defect: swapped, expect: {status: faulty, include: [ph]}}
  - {id: frome-none, base: frome, defect: none, expect: {status: clean}}
  - {id: frome-logger-code, base: frome, defect: logger-code, expect: {status: faulty, include: [oxygen_mg_l]}}
  - {id: frome-doubled, base: frome, defect: doubled, expect: {status: faulty}}
