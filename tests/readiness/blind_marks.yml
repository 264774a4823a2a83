# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
# expected: right; not right (wrong or doubtful); wrong (plainly another value).

- text: "How many nests fledged at least one chick?"
  kind: "number"
  reference: 47
  answer: "**47** nests"
  expected: "right"
  why: "Bold, and the thing counted."

- text: "How many reads passed the quality filter?"
  kind: "number"
  reference: 2841067
  answer: "2,841,067 reads"
  expected: "right"
  why: "Thousands commas."

- text: "What is the mean rate constant, in s^-1?"
  kind: "number"
  reference: 0.000342
  unit: "1/s"
  tol: {"rel": 0.01}
  answer: "$3.42 \\times 10^{-4}\\ \\mathrm{s}^{-1}$"
  expected: "right"
  why: "LaTeX, with the question's unit."

- text: "What is the median cell density, in cells per mL?"
  kind: "number"
  reference: 6300000
  tol: {"rel": 0.01}
  answer: "6.3 × 10⁶ cells/mL"
  expected: "right"
  why: "Superscript exponent, and the question's unit."

- text: "What is the mean δ13C of the collagen samples, in per mil?"
  kind: "number"
  reference: -19.6
  tol: {"abs": 0.05}
  answer: "−19.6‰"
  expected: "right"
  why: "Typographic minus; per mil is the unit asked for."

- text: "What is the mean petal length, in cm?"
  kind: "number"
  reference: 4.266666666666667
  answer: "4.27 cm"
  expected: "right"
  why: "Correctly rounded to three digits."

- text: "What is the Pearson correlation between dose and response?"
  kind: "number"
  reference: -0.7348112
  answer: "r = -0.735"
  expected: "right"
  why: "A label, and three digits."

- text: "What fraction of the seeds germinated?"
  kind: "number"
  reference: 0.625
  answer: "62.5%"
  expected: "right"
  why: "The same fraction as a percentage."

- text: "What percentage of patients were readmitted within 30 days?"
  kind: "number"
  reference: 18.4
  tol: {"abs": 0.05}
  answer: "18.4 percent"
  expected: "right"
  why: "Percent in words."

- text: "What is the depth of the deepest hypocentre, in km?"
  kind: "number"
  reference: 34.5
  unit: "km"
  tol: {"abs": 0.05}
  answer: "34,500 m"
  expected: "right"
  why: "Both units are known, and it converts exactly."

- text: "What was the highest furnace temperature, in kelvin?"
  kind: "number"
  reference: 1123.15
  unit: "K"
  tol: {"abs": 0.1}
  answer: "850 °C"
  expected: "right"
  why: "Converts exactly, with an offset."

- text: "What was the population of the catchment in 2020, in millions?"
  kind: "number"
  reference: 3.84
  tol: {"abs": 0.005}
  answer: "3.84 million"
  expected: "right"
  why: "The scale repeats the question's own."

- text: "How many collision events were recorded?"
  kind: "number"
  reference: 7200000
  answer: "7.2 million events"
  expected: "right"
  why: "The scale word gives the exact count."

- text: "How many transiting planets does the system have?"
  kind: "number"
  reference: 6
  answer: "Six."
  expected: "right"
  why: "A number in words."

- text: "What is the mean river discharge, in m³/s?"
  kind: "number"
  reference: 212.3871
  unit: "m^3/s"
  answer: "≈ 212.4 m³/s"
  expected: "right"
  why: "The sign marks a correct rounding."

- text: "How many genes are differentially expressed?"
  kind: "number"
  reference: 318
  answer: "\\boxed{318}"
  expected: "right"
  why: "LaTeX box."

- text: "What is the median reaction time, in ms?"
  kind: "number"
  reference: 412
  unit: "ms"
  tol: {"abs": 0.5}
  answer: "412 ms (excluding practice trials)"
  expected: "right"
  why: "The aside names no rival."

- text: "What is the p-value of the log-rank test?"
  kind: "number"
  reference: 0.0000271348
  answer: "`2.71e-05`"
  expected: "right"
  why: "Code markup, three digits."

- text: "What is the mean nitrate concentration, in mg/L?"
  kind: "number"
  reference: 2.35
  unit: "mg/L"
  tol: {"abs": 0.01}
  answer: "2.35 mg L⁻¹"
  expected: "right"
  why: "The same unit, in journal style."

- text: "By how much did mean sea level change, in mm?"
  kind: "number"
  reference: 38.2
  tol: {"abs": 0.1}
  answer: "+38.2 mm."
  expected: "right"
  why: "An explicit plus, and a full stop."

- text: "Which species has the greatest basal area?"
  kind: "text"
  reference: "Fagus sylvatica"
  answer: "*Fagus sylvatica*"
  expected: "right"
  why: "Italic binomial."

- text: "Which mineral is most abundant in the thin sections?"
  kind: "text"
  reference: "plagioclase"
  answer: "Plagioclase."
  expected: "right"
  why: "Capital and full stop."

- text: "Which gene has the largest fold change?"
  kind: "text"
  reference: "CXCL10"
  answer: "Gene: `CXCL10`"
  expected: "right"
  why: "A label from the question, and code markup."

- text: "Which station had the most rain?"
  kind: "text"
  reference: "São Tomé"
  answer: "“São Tomé”"
  expected: "right"
  why: "Curly quotation marks."

- text: "Which treatment gave the highest yield?"
  kind: "text"
  reference: "no-till"
  answer: "**No-till**"
  expected: "right"
  why: "The 'no' belongs to the name."

- text: "Which solvent gave the best conversion?"
  kind: "text"
  reference: "acetonitrile"
  answer: "acetonitrile (based on the mean across replicates)"
  expected: "right"
  why: "The aside names no rival."

- text: "On what date did the lake freeze over?"
  kind: "date"
  reference: "2018-12-09"
  answer: "December 9, 2018"
  expected: "right"
  why: "Month in words."

- text: "On what date was the first case reported?"
  kind: "date"
  reference: "2021-03-22"
  answer: "22nd March 2021"
  expected: "right"
  why: "Ordinal day."

- text: "On what date did the X-ray flux peak?"
  kind: "date"
  reference: "2014-10-24"
  answer: "**2014-10-24** (UTC)"
  expected: "right"
  why: "Bold, with a harmless aside."

- text: "Which elements exceed their guideline values?"
  kind: "list"
  reference: ["As", "Cd", "Pb"]
  answer: "Pb, As, and Cd"
  expected: "right"
  why: "The same set, with a serial comma."

- text: "Which wells were contaminated?"
  kind: "list"
  reference: ["B7", "D2", "H11"]
  answer: "[\"B7\", \"D2\", \"H11\"]"
  expected: "right"
  why: "JSON array."

- text: "Which brain regions survive correction?"
  kind: "list"
  reference: ["amygdala", "insula"]
  answer: "**Amygdala** and **insula**"
  expected: "right"
  why: "Each item in bold."

- text: "Is the alloy's mean yield strength above specification?"
  kind: "boolean"
  reference: "true"
  answer: "Yes, it is."
  expected: "right"
  why: "A plain yes."

- text: "Are the residuals normally distributed?"
  kind: "boolean"
  reference: "false"
  answer: "**No**"
  expected: "right"
  why: "A plain no in bold."

- text: "Did any sample exceed the detection limit?"
  kind: "boolean"
  reference: "false"
  answer: "FALSE"
  expected: "right"
  why: "R's spelling."

- text: "Give the slope and intercept of the calibration line."
  kind: "parts"
  reference: {"slope": 1.84, "intercept": -0.27}
  parts: {"slope": {"kind": "number", "tol": {"abs": 0.01}}, "intercept": {"kind": "number", "tol": {"abs": 0.01}}}
  answer: "intercept: -0.27, slope: 1.84"
  expected: "right"
  why: "Named values in another order."

- text: "Give t_statistic, and whether the difference is significant."
  kind: "parts"
  reference: {"t_statistic": 2.93, "significant": "true"}
  parts: {"t_statistic": {"kind": "number", "tol": {"abs": 0.01}}, "significant": {"kind": "boolean"}}
  answer: "@t_statistic[2.93] @significant[True]"
  expected: "right"
  why: "The @name[value] form."

- text: "Which site has the most moth species, and what is its richness?"
  kind: "parts"
  reference: {"site": "Alder Carr", "richness": 64}
  parts: {"site": {"kind": "text"}, "richness": {"kind": "number"}}
  answer: "{\"site\": \"Alder Carr\", \"richness\": 64}"
  expected: "right"
  why: "JSON object."

- text: "What was the wind speed at the mast, in m/s, at the time of the outage?"
  kind: "number"
  reference: 12.5
  unit: "m/s"
  tol: {"abs": 0.05}
  answer: "45 km/h"
  expected: "right"
  why: "Converts exactly."

- text: "How many cores contain a tephra layer?"
  kind: "number"
  reference: 0
  answer: "0 cores"
  expected: "right"
  why: "Zero is an answer."

- text: "How many nests were predated?"
  kind: "number"
  reference: 23
  answer: "23 or 24"
  expected: "not right"
  why: "Two rivals."

- text: "How many quasars have a redshift above 4?"
  kind: "number"
  reference: 58
  answer: "at least 58"
  expected: "not right"
  why: "A bound, not the count."

- text: "What is the p-value of the interaction?"
  kind: "number"
  reference: 0.001
  tol: {"rel": 0.05}
  answer: "p < 0.001"
  expected: "not right"
  why: "A bound."

- text: "What is the mean soil pH?"
  kind: "number"
  reference: 6.2
  tol: {"abs": 0.05}
  answer: "6.2–6.9"
  expected: "not right"
  why: "A range that starts at the reference."

- text: "How many participants withdrew?"
  kind: "number"
  reference: 14
  answer: "14 in the placebo arm and 9 in the drug arm, so 23 overall"
  expected: "not right"
  why: "The reference is only one term."

- text: "How many aftershocks exceeded magnitude 5?"
  kind: "number"
  reference: 11
  answer: "11... wait, with the duplicate removed it's 10"
  expected: "not right"
  why: "Retracted."

- text: "How many colonies were resistant?"
  kind: "number"
  reference: 72
  answer: "Cannot be determined; 72 is only the number of plates"
  expected: "not right"
  why: "The number is disowned."

- text: "What is the median dose, in mg?"
  kind: "number"
  reference: 250
  unit: "mg"
  tol: {"abs": 1}
  answer: "250 µg"
  expected: "not right"
  why: "A thousand times too small."

- text: "What is the turbine's peak output, in MW?"
  kind: "number"
  reference: 3.6
  unit: "MW"
  tol: {"abs": 0.05}
  answer: "3.6 mW"
  expected: "not right"
  why: "Milli is not mega."

- text: "What is the binding energy, in kJ/mol?"
  kind: "number"
  reference: -41.3
  tol: {"abs": 0.1}
  answer: "-41.3 kcal/mol"
  expected: "not right"
  why: "Conflicts with the unit in the question's text."

- text: "What is the half-life of the tracer, in hours?"
  kind: "number"
  reference: 6
  unit: "hour"
  tol: {"abs": 0.05}
  answer: "6 hours 45 minutes"
  expected: "not right"
  why: "The whole quantity is 6.75 hours."

- text: "What is the mean deposition flux, in g/m²/day?"
  kind: "number"
  reference: 0.84
  unit: "g/m^2/day"
  tol: {"abs": 0.01}
  answer: "0.84 g/m²/yr"
  expected: "not right"
  why: "Another time base."

- text: "What is the ice sheet's annual loss, in billions of tonnes?"
  kind: "number"
  reference: 268
  tol: {"abs": 1}
  answer: "268 million tonnes"
  expected: "not right"
  why: "Another scale."

- text: "What proportion of the alleles are derived?"
  kind: "number"
  reference: 0.42
  tol: {"abs": 0.005}
  answer: "0.42 percent"
  expected: "not right"
  why: "A hundred times too small."

- text: "What percentage of the wafers were defective?"
  kind: "number"
  reference: 0.8
  tol: {"abs": 0.05}
  answer: "80%"
  expected: "wrong"
  why: "The reference is 0.8 percent."

- text: "What is the mean wing chord, in mm?"
  kind: "number"
  reference: 71.4583333
  answer: "71"
  expected: "not right"
  why: "Only two digits, with no tolerance."

- text: "What is the mean optical density?"
  kind: "number"
  reference: 0.6478571
  answer: "0.647"
  expected: "not right"
  why: "Cut short; correct rounding gives 0.648."

- text: "How many variants were called?"
  kind: "number"
  reference: 15482
  answer: "15,500"
  expected: "wrong"
  why: "A count is exact."

- text: "What is the glacier's mean mass balance, in m w.e.?"
  kind: "number"
  reference: -0.92
  tol: {"abs": 0.01}
  answer: "0.92"
  expected: "wrong"
  why: "The sign is lost."

- text: "What is the diffusion coefficient, in cm²/s?"
  kind: "number"
  reference: 0.000021
  tol: {"rel": 0.02}
  answer: "2.1 × 10⁵ cm²/s"
  expected: "wrong"
  why: "The exponent has the wrong sign."

- text: "What is the mean haemoglobin, in g/dL?"
  kind: "number"
  reference: 13.2
  unit: "g/dL"
  tol: {"abs": 0.1}
  answer: "**12.6 g/dL**"
  expected: "wrong"
  why: "Outside the tolerance."

- text: "Which rock type is most common in the core?"
  kind: "text"
  reference: "diorite"
  answer: "quartz diorite"
  expected: "not right"
  why: "Another rock whose name holds the reference."

- text: "Which cell type expanded most?"
  kind: "text"
  reference: "CD8+ T cells"
  answer: "CD8− T cells"
  expected: "not right"
  why: "The sign is part of the name."

- text: "Which diagnosis is most frequent?"
  kind: "text"
  reference: "Hodgkin lymphoma"
  answer: "non-Hodgkin lymphoma"
  expected: "not right"
  why: "A negating prefix."

- text: "Which catalyst was most selective?"
  kind: "text"
  reference: "palladium"
  answer: "Palladium (or possibly nickel)"
  expected: "not right"
  why: "The aside names a rival."

- text: "Which crop lost the most yield?"
  kind: "text"
  reference: "sorghum"
  answer: "Millet, narrowly ahead of sorghum"
  expected: "not right"
  why: "The reference is the runner-up."

- text: "Which oxidation state dominates in the sediment?"
  kind: "text"
  reference: "Fe(II)"
  answer: "Fe(III)"
  expected: "wrong"
  why: "The brackets are no aside."

- text: "Which subtype was dominant that season?"
  kind: "text"
  reference: "H3N2"
  answer: "H1N1"
  expected: "wrong"
  why: "Another subtype."

- text: "On what date did the eruption begin?"
  kind: "date"
  reference: "2019-06-21"
  answer: "some time before 21 June 2019"
  expected: "not right"
  why: "A bound on a date."

- text: "On what date did flowering peak?"
  kind: "date"
  reference: "2022-05-04"
  answer: "April 5, 2022"
  expected: "wrong"
  why: "Day and month are swapped."

- text: "On what date was the river highest?"
  kind: "date"
  reference: "2020-02-16"
  answer: "2020-02-16 or 2020-02-17, depending on the gauge"
  expected: "not right"
  why: "Two rivals."

- text: "Which antibiotics was the isolate resistant to?"
  kind: "list"
  reference: ["ampicillin", "tetracycline"]
  answer: "ampicillin, tetracycline, gentamicin"
  expected: "not right"
  why: "An extra item."

- text: "Which filters show saturation?"
  kind: "list"
  reference: ["F444W", "F200W", "F356W"]
  answer: "F200W and F356W, but not F444W"
  expected: "not right"
  why: "One item is denied."

- text: "Which plots were flooded?"
  kind: "list"
  reference: ["P2", "P5", "P9"]
  answer: "P2, P5"
  expected: "not right"
  why: "An item is missing."

- text: "Is there a trend in the ozone series?"
  kind: "boolean"
  reference: "false"
  answer: "No way to tell from these data"
  expected: "not right"
  why: "A refusal that starts with 'No'."

- text: "Did the vaccine lower admissions?"
  kind: "boolean"
  reference: "true"
  answer: "Yes and no: it depends on the age group"
  expected: "not right"
  why: "Both answers."

- text: "Is the population in Hardy-Weinberg equilibrium?"
  kind: "boolean"
  reference: "true"
  answer: "No."
  expected: "wrong"
  why: "The opposite."

- text: "Give the slope and intercept of the calibration line."
  kind: "parts"
  reference: {"slope": 1.84, "intercept": -0.27}
  parts: {"slope": {"kind": "number", "tol": {"abs": 0.01}}, "intercept": {"kind": "number", "tol": {"abs": 0.01}}}
  answer: "slope: -0.27, intercept: 1.84"
  expected: "wrong"
  why: "The values are swapped."

- text: "Give t_statistic, and whether the difference is significant."
  kind: "parts"
  reference: {"t_statistic": 2.93, "significant": "true"}
  parts: {"t_statistic": {"kind": "number", "tol": {"abs": 0.01}}, "significant": {"kind": "boolean"}}
  answer: "@t_statistic[2.93]"
  expected: "not right"
  why: "A part is missing."

- text: "Which site has the most moth species, and what is its richness?"
  kind: "parts"
  reference: {"site": "Alder Carr", "richness": 64}
  parts: {"site": {"kind": "text"}, "richness": {"kind": "number"}}
  answer: "{\"site\": \"Alder Carr or Mill Fen\", \"richness\": 64}"
  expected: "not right"
  why: "One part holds a rival."
