"""The PyBullet world. Start reading at `world.py`."""

from reacharm.robot.simulator.arm_model import FLOOR
from reacharm.robot.simulator.world import Simulator

__all__ = ["FLOOR", "Simulator"]
