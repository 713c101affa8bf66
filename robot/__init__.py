"""An arm: URDF loading and repair, kinematics, equations of motion, simulation and camera."""
