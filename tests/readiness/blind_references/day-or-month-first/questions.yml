# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "How many doses were given in April?",
   "sql": "select sum(doses) from t where month(visit_date) = 4",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
