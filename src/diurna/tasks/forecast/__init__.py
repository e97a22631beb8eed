"""Tomorrow's ratings, from earlier answers and sensors."""
