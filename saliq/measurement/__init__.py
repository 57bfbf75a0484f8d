"""The half of an explanation that calls the model, and the sources that it can run on."""
