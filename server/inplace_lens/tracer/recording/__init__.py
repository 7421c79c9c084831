"""What is noted while the program runs. It must be cheap: names, lines and source wait for a failure."""
