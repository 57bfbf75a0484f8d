"""`saliq audit`: a folder of images, explained here or by a service."""
