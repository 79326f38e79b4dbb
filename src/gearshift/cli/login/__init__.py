"""The conversations behind `gearshift login` and a first launch."""
