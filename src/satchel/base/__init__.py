"""What every other package may use: settings, models, paths, errors and small values."""
