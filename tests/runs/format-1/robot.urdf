<?xml version='1.0' encoding='utf-8'?>
<robot name="arm3">
  <link name="base">
    <inertial>
      <origin xyz="0.0 0.0 0.02" rpy="0 0 0" />
      <mass value="4.0" />
      <inertia ixx="0.0105333" ixy="0.0" ixz="0.0" iyy="0.0105333" iyz="0.0" izz="0.02" />
    </inertial>
    <collision>
      <origin xyz="0.0 0.0 0.02" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.1" length="0.04" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0.0 0.0 0.02" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.1" length="0.04" />
      </geometry>
      <material name="base_0">
        <color rgba="0.22 0.24 0.28 1.0" />
      </material>
    </visual>
  </link>
  <link name="turret">
    <inertial>
      <origin xyz="0.0 0.0 0.16" rpy="0 0 0" />
      <mass value="3.0" />
      <inertia ixx="0.0304" ixy="0.0" ixz="0.0" iyy="0.0304" iyz="0.0" izz="0.0096" />
    </inertial>
    <collision>
      <origin xyz="0.0 0.0 0.16" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.08" length="0.32" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0.0 0.0 0.015" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.083" length="0.03" />
      </geometry>
      <material name="turret_0">
        <color rgba="0.98 0.5 0.1 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.16" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.08" length="0.32" />
      </geometry>
      <material name="turret_1">
        <color rgba="0.93 0.94 0.96 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.36" rpy="1.5707963 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.062" length="0.15" />
      </geometry>
      <material name="turret_2">
        <color rgba="0.22 0.24 0.28 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.36" rpy="1.5707963 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.04" length="0.166" />
      </geometry>
      <material name="turret_3">
        <color rgba="0.98 0.5 0.1 1.0" />
      </material>
    </visual>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.0 0.0 0.2" rpy="0 0 0" />
      <mass value="1.5" />
      <inertia ixx="0.0206" ixy="0.0" ixz="0.0" iyy="0.0206" iyz="0.0" izz="0.0012" />
    </inertial>
    <collision>
      <origin xyz="0.0 0.0 0.2" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.04" length="0.4" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0.0 0.0 0.2" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.04" length="0.4" />
      </geometry>
      <material name="upper_arm_0">
        <color rgba="0.93 0.94 0.96 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.4" rpy="1.5707963 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.048" length="0.1" />
      </geometry>
      <material name="upper_arm_1">
        <color rgba="0.22 0.24 0.28 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.4" rpy="1.5707963 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.03" length="0.114" />
      </geometry>
      <material name="upper_arm_2">
        <color rgba="0.98 0.5 0.1 1.0" />
      </material>
    </visual>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.0 0.0 0.175" rpy="0 0 0" />
      <mass value="1.0" />
      <inertia ixx="0.0103646" ixy="0.0" ixz="0.0" iyy="0.0103646" iyz="0.0" izz="0.0003125" />
    </inertial>
    <collision>
      <origin xyz="0.0 0.0 0.175" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.025" length="0.35" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0.0 0.0 0.14" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.025" length="0.28" />
      </geometry>
      <material name="forearm_0">
        <color rgba="0.93 0.94 0.96 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.29" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.028" length="0.03" />
      </geometry>
      <material name="forearm_1">
        <color rgba="0.22 0.24 0.28 1.0" />
      </material>
    </visual>
    <visual>
      <origin xyz="0.0 0.0 0.32" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <cylinder radius="0.011" length="0.04" />
      </geometry>
      <material name="forearm_2">
        <color rgba="0.22 0.24 0.28 1.0" />
      </material>
    </visual>
  </link>
  <link name="tip">
    <inertial>
      <origin xyz="0.0 0.0 0.0" rpy="0 0 0" />
      <mass value="0.1" />
      <inertia ixx="1.296e-05" ixy="0.0" ixz="0.0" iyy="1.296e-05" iyz="0.0" izz="1.296e-05" />
    </inertial>
    <collision>
      <origin xyz="0.0 0.0 0.0" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <sphere radius="0.018" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0.0 0.0 0.0" rpy="-0.0 -0.0 0.0" />
      <geometry>
        <sphere radius="0.018" />
      </geometry>
      <material name="tip_0">
        <color rgba="0.1 0.5 0.95 1.0" />
      </material>
    </visual>
  </link>
  <joint name="waist" type="revolute">
    <parent link="base" />
    <child link="turret" />
    <origin xyz="0.0 0.0 0.04" rpy="-0.0 -0.0 0.0" />
    <axis xyz="0.0 0.0 1.0" />
    <limit effort="10.0" velocity="6.0" lower="-3.0" upper="3.0" />
    <dynamics damping="0.3" friction="0.0" />
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret" />
    <child link="upper_arm" />
    <origin xyz="0.0 0.0 0.36" rpy="-0.0 -0.0 0.0" />
    <axis xyz="0.0 1.0 0.0" />
    <limit effort="20.0" velocity="6.0" lower="-1.6" upper="1.6" />
    <dynamics damping="0.3" friction="0.0" />
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm" />
    <child link="forearm" />
    <origin xyz="0.0 0.0 0.4" rpy="-0.0 -0.0 0.0" />
    <axis xyz="0.0 1.0 0.0" />
    <limit effort="8.0" velocity="6.0" lower="-2.4" upper="2.4" />
    <dynamics damping="0.3" friction="0.0" />
  </joint>
  <joint name="tip_mount" type="fixed">
    <parent link="forearm" />
    <child link="tip" />
    <origin xyz="0.0 0.0 0.35" rpy="-0.0 -0.0 0.0" />
  </joint>
</robot>