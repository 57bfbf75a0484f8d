"""What is explained. A target turns each of a model's outputs into one number."""
