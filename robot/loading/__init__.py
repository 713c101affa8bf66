"""Any URDF or xacro file as a valid arm. Start reading at `pipeline.py`."""

from reacharm.robot.loading.pipeline import load_arm
from reacharm.robot.loading.storage import open_arm, save_arm

__all__ = ["load_arm", "open_arm", "save_arm"]
