"""The laboratory session: its protocols, its schedule, and all that the participant's screen sends."""
