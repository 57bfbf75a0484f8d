"""The models: everything between a batch of images and a batch of class scores."""
