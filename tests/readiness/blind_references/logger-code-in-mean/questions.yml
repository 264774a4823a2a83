# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the mean soil temperature, in °C?",
   "sql": "select avg(soil_temp_c) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
