# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the total yield at Śrem, in kg?",
   "sql": "select sum(yield_kg) from t where farm = 'Śrem'",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
