"""The half of drive_so101.py that runs in LeRobot's own Python. It answers each line of JSON with one.

The servos keep their last targets, and their torque, however this ends.
"""

import json
import sys


def serve(port, name, answer):
    from lerobot.robots.so_follower import SO101Follower, SO101FollowerConfig

    config = SO101FollowerConfig(port=port, id=name, use_degrees=True, disable_torque_on_disconnect=False)
    robot = SO101Follower(config)
    robot.bus.connect()  # robot.connect() would also write to the servos, which a dry run must not
    if not robot.is_calibrated:
        raise ValueError(f"The servos do not match {robot.calibration_fpath}. Run lerobot-calibrate.")
    answer({})
    for line in sys.stdin:
        match json.loads(line):
            case "read":
                answer(robot.get_observation())
            case "engage":
                # Or else the servos would leap to whatever targets they were last given.
                robot.send_action(robot.get_observation())
                robot.configure()
                answer({})
            case action:
                answer(robot.send_action(action))
    robot.disconnect()


if __name__ == "__main__":
    pipe, sys.stdout = sys.stdout, sys.stderr  # whatever LeRobot prints is no answer

    def answer(values):
        print(json.dumps(values), file=pipe, flush=True)

    try:
        serve(*sys.argv[1:], answer)
    except Exception as error:
        answer({"error": " ".join(str(error).split())})
