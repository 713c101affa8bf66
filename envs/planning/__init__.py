"""From a target to joint goals: inverse kinematics, and routes that touch nothing."""
