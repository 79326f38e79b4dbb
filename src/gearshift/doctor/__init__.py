"""The checks of `gearshift doctor`. Only `live` spends anything."""
