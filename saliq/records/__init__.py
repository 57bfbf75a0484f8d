"""Signed records, and checking them.

A *record* is a signed statement of one explanation: which image, model and settings gave which
files. Its *facts* are all that it states beside the files' digests. A *bundle* is a zip file with a
record and its files. To *replay* a record is to make its map again, and to compare the two.
"""
