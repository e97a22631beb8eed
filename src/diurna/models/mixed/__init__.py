"""Mixed models of one daily outcome on one daily predictor, with a random intercept and slope for each person."""
