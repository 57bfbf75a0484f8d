"""What `import saliq` offers: the functions and classes that Python programs call."""
