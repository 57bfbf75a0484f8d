"""Pictures, files and pages that show a map.

The modules in here use these words:

    region       The box of the photograph that the model saw, and that the map covers.
    overlay      The map, painted over the photograph.
    figure       The overlay with a title and a colour bar.
    view         A finished map drawn again, with other smoothing or without its uncertain cells.
    facts        What an explanation's signed record states: its model, settings and result.
    read         A function that returns one of an explanation's files by name.
"""
