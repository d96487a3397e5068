def level(context, time: float):
    """Tell how bright."""
    return "Bright."
