# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "How many distinct object ids are there?",
   "sql": "select count(distinct koi) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
