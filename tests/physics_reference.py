"""Pinocchio's view of a URDF file, in the driven joints alone. It shares no calculation with `Arm`."""

import tempfile
from pathlib import Path

import numpy as np
import pinocchio as pin
from scipy.integrate import solve_ivp

from reacharm.robot.files.urdf_writer import write_urdf


class Reference:
    def __init__(self, arm, path=None):
        """Reads `path`, or else the arm's description with its fixed joints not yet welded."""
        description = arm.description
        with tempfile.TemporaryDirectory() as folder:
            if path is None:
                path = Path(folder, "arm.urdf")
                write_urdf(path, "arm", description.links.values(), description.joints)
            self.model = model = pin.buildModelFromUrdf(str(path))
        model.gravity.linear[:] = 0, 0, -arm.gravity
        self.data, self.tip_frame = model.createData(), model.getFrameId(description.tip, pin.BODY)

        # Pinocchio lets a follower move freely. Its positions are gears @ q + offsets.
        self.gears, self.offsets = np.zeros((model.nv, arm.joint_count)), np.zeros(model.nv)
        joints = {joint.name: joint for joint in description.joints}
        for row, name in enumerate(list(model.names)[1:]):
            mimic = joints[name].mimic
            leader, ratio, offset = (mimic.leader, mimic.multiplier, mimic.offset) if mimic else (name, 1, 0)
            self.gears[row, arm.joint_names.index(leader)], self.offsets[row] = ratio, offset

    def tip(self, q):
        pin.framesForwardKinematics(self.model, self.data, self._configuration(q))
        return self.data.oMf[self.tip_frame].translation.copy()

    def jacobian(self, q):
        where = self._configuration(q), self.tip_frame, pin.LOCAL_WORLD_ALIGNED
        return pin.computeFrameJacobian(self.model, self.data, *where).reshape(6, -1)[:3] @ self.gears

    def mass_matrix(self, q):
        return self.gears.T @ pin.crba(self.model, self.data, self._configuration(q)) @ self.gears

    def rigid_torque(self, q, qd, qdd):
        torque = pin.rnea(self.model, self.data, self._configuration(q), self.gears @ qd, self.gears @ qdd)
        return self.gears.T @ torque

    def losses(self, qd):
        speeds = self.gears @ qd
        return self.gears.T @ (self.model.damping * speeds + self.model.friction * np.sign(speeds))

    def acceleration(self, q, qd, torque):
        spare = torque - self.rigid_torque(q, qd, 0 * qd) - self.losses(qd)
        return np.linalg.solve(self.mass_matrix(q), spare)

    def after(self, seconds, q, qd, torque):
        """q and qd after holding `torque`, with no limits, by an adaptive solver for stiff equations."""

        def rates(_, state):
            q, qd = state.reshape(2, -1)
            return np.concatenate([qd, self.acceleration(q, qd, torque)])

        solution = solve_ivp(rates, (0, seconds), np.concatenate([q, qd]), "LSODA", rtol=1e-7, atol=1e-9)
        return solution.y[:, -1].reshape(2, -1)

    def _configuration(self, q):
        # Integrating from zero gives a continuous joint its cosine and sine.
        return pin.integrate(self.model, pin.neutral(self.model), self.gears @ q + self.offsets)
