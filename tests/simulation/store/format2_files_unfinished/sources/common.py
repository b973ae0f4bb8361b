SHIFT = 0.25


def centre(x):
    return x.mean() + SHIFT
