"""For each guide of the manual, the files that it needs and a check of what it promises."""
