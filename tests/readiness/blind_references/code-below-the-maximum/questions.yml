# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the greatest snow depth, in cm?",
   "sql": "select max(snow_depth_cm) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
