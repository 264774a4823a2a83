# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the mean ozone, in ppbv?",
   "sql": "select avg(O3) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
