# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the mean chlorophyll, in mg/m³?",
   "sql": "select avg(chl) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
