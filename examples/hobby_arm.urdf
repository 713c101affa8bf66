<?xml version="1.0"?>
<!-- Five servos and a jaw, made of boxes, for the tutorial. Its joints have the names of LeRobot's SO-101,
     but it is no model of one: do not drive a real arm from it. -->
<robot name="hobby_arm">
  <link name="base">
    <inertial>
      <origin xyz="0 0 0.02"/>
      <mass value="0.3"/>
      <inertia ixx="0.0002" iyy="0.0002" izz="0.00032" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.02"/><geometry><box size="0.08 0.08 0.04"/></geometry></visual>
    <collision><origin xyz="0 0 0.02"/><geometry><box size="0.08 0.08 0.04"/></geometry></collision>
  </link>
  <joint name="shoulder_pan" type="revolute">
    <parent link="base"/><child link="shoulder"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" effort="3" velocity="4"/>
  </joint>
  <link name="shoulder">
    <inertial>
      <origin xyz="0 0 0.03"/>
      <mass value="0.1"/>
      <inertia ixx="4.3e-05" iyy="4.3e-05" izz="2.7e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.03"/><geometry><box size="0.04 0.04 0.06"/></geometry></visual>
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.04 0.04 0.06"/></geometry></collision>
  </link>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/><origin xyz="0 0 0.07"/><axis xyz="0 1 0"/>
    <limit lower="-1.7" upper="1.7" effort="3" velocity="4"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.075"/>
      <mass value="0.12"/>
      <inertia ixx="0.00018" iyy="0.00018" izz="1.5e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.075"/><geometry><box size="0.025 0.03 0.13"/></geometry></visual>
    <collision><origin xyz="0 0 0.075"/><geometry><box size="0.025 0.03 0.13"/></geometry></collision>
  </link>
  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="2.4" effort="3" velocity="4"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.075"/>
      <mass value="0.1"/>
      <inertia ixx="0.00015" iyy="0.00015" izz="1.3e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.075"/><geometry><box size="0.025 0.03 0.13"/></geometry></visual>
    <collision><origin xyz="0 0 0.075"/><geometry><box size="0.025 0.03 0.13"/></geometry></collision>
  </link>
  <joint name="wrist_flex" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0 0 0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="3" velocity="4"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0 0 0.025"/>
      <mass value="0.07"/>
      <inertia ixx="1e-05" iyy="8.9e-06" izz="8.9e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.025"/><geometry><box size="0.025 0.03 0.03"/></geometry></visual>
    <collision><origin xyz="0 0 0.025"/><geometry><box size="0.025 0.03 0.03"/></geometry></collision>
  </link>
  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/><child link="palm"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
    <limit lower="-2.8" upper="2.8" effort="3" velocity="4"/>
  </joint>
  <link name="palm">
    <inertial>
      <origin xyz="0 0 0.01"/>
      <mass value="0.07"/>
      <inertia ixx="1.2e-05" iyy="6e-06" izz="1.3e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.01"/><geometry><box size="0.025 0.04 0.02"/></geometry></visual>
    <collision><origin xyz="0 0 0.01"/><geometry><box size="0.025 0.04 0.02"/></geometry></collision>
    <visual><origin xyz="0 -0.014 0.055"/><geometry><box size="0.02 0.008 0.07"/></geometry></visual>
    <collision><origin xyz="0 -0.014 0.055"/><geometry><box size="0.02 0.008 0.07"/></geometry></collision>
  </link>
  <joint name="gripper" type="revolute">
    <parent link="palm"/><child link="jaw"/><origin xyz="0 0.014 0.022"/><axis xyz="-1 0 0"/>
    <limit lower="-0.3" upper="1.5" effort="3" velocity="4"/>
  </joint>
  <link name="jaw">
    <inertial>
      <origin xyz="0 0 0.035"/>
      <mass value="0.015"/>
      <inertia ixx="6.2e-06" iyy="6.6e-06" izz="5.8e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.035"/><geometry><box size="0.02 0.008 0.07"/></geometry></visual>
    <collision><origin xyz="0 0 0.035"/><geometry><box size="0.02 0.008 0.07"/></geometry></collision>
  </link>
</robot>
