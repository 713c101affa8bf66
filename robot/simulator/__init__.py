"""The PyBullet world. Start reading at `world.py`."""

from reacharm.robot.simulator.world import FLOOR, Simulator

__all__ = ["FLOOR", "Simulator"]
