"""The stored form of each part of a station's state. Renaming a live field changes none of them.

Each module here has a VERSION, a Struct for the form, and `dump` and `load` to and from the live state.
To change a form, raise its VERSION, and add a step to `migrations` that rewrites the stored parts.
"""
