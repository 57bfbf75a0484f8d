"""Whether saliq finds planted shortcuts: `python -m benchmarks.shortcuts --images FOLDER`."""
