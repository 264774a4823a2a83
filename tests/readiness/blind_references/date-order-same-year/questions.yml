# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "How many birds were ringed in 2020?",
   "sql": "select sum(birds) from t where year(ringed) = 2020",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
