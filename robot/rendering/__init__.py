"""Pictures of an arm and its scene, and a live window."""
