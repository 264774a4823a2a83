# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "How many seedlings were counted?",
   "sql": "select sum(seedlings) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
