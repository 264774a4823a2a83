name: high
