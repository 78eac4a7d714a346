"""Markers on a picture: drawing them, finding and erasing them, and the wording of the questions about them."""
