"""Statistics over many subjects: descriptive tables, and what affects image quality."""
