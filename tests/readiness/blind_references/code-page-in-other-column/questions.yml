# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the mean well depth, in m?",
   "sql": "select avg(depth_m) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
