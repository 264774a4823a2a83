_target_: mine.Asker
year: 1990
