"""Tables, exports and statistics over the whole store."""
