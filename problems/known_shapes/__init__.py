"""Problems whose shape is known.

Each module has `CURVES`, increasing `SURFACES`, and increasing `EFFECTS` for labels and counts.
"""
