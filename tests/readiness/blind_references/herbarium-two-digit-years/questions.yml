# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "In what year was the oldest sheet collected?",
   "sql": "select min(year(collected)) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
