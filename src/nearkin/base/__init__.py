"""What every other package stands on: errors, input validation, the estimator protocol, files."""
