"""Kinematics, dynamics and distances, as compiled loops. `Arm` is the face on them."""
