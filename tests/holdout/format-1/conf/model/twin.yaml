_target_: leadline.agents.command.CommandAgent
command:
  - bash
  - -c
  - |
    leadline-tool simulate '{"points": [[0.1, 0.2], [0.9, 0.8]]}'
    echo 'def predict(points): return points[:, 0] > 0.5' > predictor.py
