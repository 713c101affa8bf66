"""Any URDF or xacro file as a valid arm. Start reading at `pipeline.py`."""

from reacharm.robot.loading.pipeline import load_arm
from reacharm.robot.loading.storage import open_arm, open_object, save_arm, save_object

__all__ = ["load_arm", "open_arm", "open_object", "save_arm", "save_object"]
