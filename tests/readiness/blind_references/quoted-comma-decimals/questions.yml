# Model-written cases and labels, made without sight of Leadline's code. All values are synthetic.
{
 "questions": [
  {
   "id": "Q1",
   "tier": "retrieval",
   "kind": "number",
   "text": "What is the total dry mass, in g?",
   "sql": "select sum(dry_mass_g) from t",
   "tol": {
    "rel": 0.0001
   }
  }
 ]
}
