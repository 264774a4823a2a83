# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "How much rain fell at Třeboň, in mm?",
   "sql": "select coalesce(sum(rain_mm), 0) from t where station = 'Třeboň'",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
