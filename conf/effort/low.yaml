name: low
