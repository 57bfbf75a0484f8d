"""The types that cross a boundary: requests, results, model specs, settings and errors."""
