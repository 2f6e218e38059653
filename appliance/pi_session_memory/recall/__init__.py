"""From a cue to ranked passages, and the text that they go out as."""
