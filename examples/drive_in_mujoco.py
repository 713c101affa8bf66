"""Drive an arm in MuJoCo from an exported policy. It needs numpy, mujoco and onnxruntime, and no reacharm.

Usage: python examples/drive_in_mujoco.py FILE.onnx RUN/robot.urdf X Y Z [X Y Z ...]
"""

import json
import sys

import mujoco
import numpy as np
import onnxruntime

SECONDS = 3.0  # for each target


class Robot:
    def __init__(self, policy_file, urdf):
        self.session = onnxruntime.InferenceSession(str(policy_file), providers=["CPUExecutionProvider"])
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.facts = {name: json.loads(value) for name, value in metadata.items()}
        self.model = build_model(urdf, self.facts)
        self.data = mujoco.MjData(self.model)
        self.memory = None  # set it back to None after moving the arm by other means

    def command(self, target, joint_goal, joint_goal_speed=0.0):
        """Torques, or under position control the servos' targets, for the next period."""
        facts, data = self.facts, self.data
        mujoco.mj_forward(self.model, data)
        tip, jacobian = self.tip(data)
        link, link_pose = data.body(facts["first_link"]), np.eye(4)
        link_pose[:3, :3], link_pose[:3, 3] = link.xmat.reshape(3, 3), link.xpos
        if self.memory is None:
            sizes = {port.name: port.shape[1] for port in self.session.get_inputs()}
            self.memory = np.zeros(sizes.get("memory", 0))
            if facts["control"] == "position":
                self.memory[: len(data.qpos)] = data.qpos
        known = {"q": data.qpos, "qd": data.qvel, "memory": self.memory}
        known |= {"joint_goal": joint_goal, "joint_goal_speed": np.zeros(len(data.qpos)) + joint_goal_speed}
        known |= {"target": target, "tip": tip, "tip_velocity": jacobian @ data.qvel, "link_pose": link_pose}

        inputs = {name: np.array([known[name]], float) for name in facts["inputs"]}  # a batch of one
        command, *memory = (batch[0] for batch in self.session.run(None, inputs))
        if memory:
            self.memory = memory[0]
        return self.torque_for(command) if facts["control"] == "computed-torque" else command

    def torque_for(self, acceleration):
        """Computed torque, from MuJoCo's mass matrix and its bias: gravity and velocity terms."""
        names = "period", "speed", "damping", "friction", "effort"
        period, speed, damping, friction, effort = (np.array(self.facts[name]) for name in names)
        qd, mass = self.data.qvel, np.zeros((self.model.nv, self.model.nv))
        ahead = mujoco.MjData(self.model)
        ahead.qpos, ahead.qvel = self.data.qpos + self.facts["prediction"] * qd, qd
        mujoco.mj_forward(self.model, ahead)
        mujoco.mj_fullM(self.model, ahead, mass)
        end_speed = np.clip(qd + period * acceleration, -speed, speed)
        decay = np.maximum(period * damping * np.diag(np.linalg.inv(mass)), 1e-4)
        mean_speed = qd + (end_speed - qd) * (1 / (1 - np.exp(-decay)) - 1 / decay)
        losses = damping * mean_speed + friction * np.tanh(end_speed / 0.001)
        return np.clip(mass @ (end_speed - qd) / period + ahead.qfrc_bias + losses, -effort, effort)

    def hold(self, command):
        """Simulate one period."""
        self.data.ctrl[:] = command
        mujoco.mj_step(self.model, self.data, round(self.facts["period"] / self.model.opt.timestep))

    def tip(self, data):
        """The tip's position (3,) and Jacobian (3, joints)."""
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        body, jacobian = data.body(self.facts["tip_link"]), np.zeros((3, self.model.nv))
        mujoco.mj_jacBody(self.model, data, jacobian, None, body.id)
        return body.xpos.copy(), jacobian

    def inverse_kinematics(self, target):
        """Of the free poses that damped least squares finds from several starts, the nearest."""
        q, trial, found = self.data.qpos, mujoco.MjData(self.model), []
        lower, upper = (np.array(self.facts[end], float) for end in ("lower", "upper"))  # NaN if continuous
        lower, upper = np.where(np.isnan(lower), [q - np.pi, q + np.pi], [lower, upper])
        lower, upper = lower + 0.03 * (upper - lower), upper - 0.03 * (upper - lower)
        for start in [q, *np.random.default_rng(0).uniform(lower, upper, (16, len(q)))]:
            trial.qpos[:] = start
            for _ in range(50):
                tip, jacobian = self.tip(trial)
                step = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + 1e-4 * np.eye(3), target - tip)
                trial.qpos[:] = np.clip(trial.qpos + step / max(1, 2 * abs(step).max()), lower, upper)
            mujoco.mj_forward(self.model, trial)
            if np.linalg.norm(self.tip(trial)[0] - target) < 1e-4 and trial.ncon == 0:
                found.append(trial.qpos.copy())
        if not found:
            sys.exit(f"Found no free pose that reaches {target}.")
        return min(found, key=lambda pose: np.linalg.norm(pose - q))


def build_model(urdf, facts):
    """The arm on its floor, with a motor or a servo on each joint."""
    spec = mujoco.MjSpec.from_file(str(urdf))
    spec.compiler.fusestatic = False  # keeps the tip as a body of its own
    spec.option.timestep, spec.option.integrator = 0.001, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    if facts["floor"] is not None:
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, facts["floor"]])
    # MuJoCo lets a link collide with its parent if that is the fixed base.
    spec.add_exclude(bodyname1=spec.body(facts["first_link"]).parent.name, bodyname2=facts["first_link"])
    for index, (name, effort) in enumerate(zip(facts["joint_names"], facts["effort"], strict=True)):
        drive = spec.add_actuator(
            trntype=mujoco.mjtTrn.mjTRN_JOINT, target=name, forcerange=[-effort, effort]
        )
        if facts["control"] == "position":
            drive.set_to_position(kp=facts["servo_stiffness"][index], kv=facts["servo_damping"][index])
    model = spec.compile()
    # MuJoCo's friction is soft by default, which lets a light wrist run away under computed torque.
    model.dof_solimp[:, :2] = 0.9999
    if [model.joint(index).name for index in range(model.njnt)] != facts["joint_names"]:
        sys.exit(f"This example needs the joints of {urdf} to be {facts['joint_names']}, and no others.")
    return model


def main(policy_file, urdf, *coordinates):
    robot = Robot(policy_file, urdf)
    period = robot.facts["period"]
    for target in np.array(coordinates, float).reshape(-1, 3):
        joint_goal = robot.inverse_kinematics(target) if "joint_goal" in robot.facts["inputs"] else None
        misses = []
        for _ in range(round(SECONDS / period)):
            robot.hold(robot.command(target, joint_goal))
            misses.append(np.linalg.norm(robot.tip(robot.data)[0] - target))
        print(f"{target}: within {1000 * max(misses[-round(0.5 / period) :]):.2f} mm for the last 0.5 s")


if __name__ == "__main__":
    if len(sys.argv) < 6 or len(sys.argv) % 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
