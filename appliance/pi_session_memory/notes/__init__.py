"""Notes: forming them, and the gates that decide what is kept, replaced and selected."""
