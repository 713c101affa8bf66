<?xml version="1.0"?>
<!-- A three-joint arm, upright at zero. Each inertia is that of the link's solid collision shape. -->
<robot name="arm3">
  <material name="graphite"><color rgba="0.22 0.24 0.28 1"/></material>
  <material name="white"><color rgba="0.93 0.94 0.96 1"/></material>
  <material name="orange"><color rgba="0.98 0.5 0.1 1"/></material>
  <material name="blue"><color rgba="0.1 0.5 0.95 1"/></material>

  <link name="base">
    <inertial>
      <origin xyz="0 0 0.02"/>
      <mass value="4.0"/>
      <inertia ixx="0.0105333" iyy="0.0105333" izz="0.02" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.1" length="0.04"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.1" length="0.04"/></geometry>
      <material name="graphite"/>
    </visual>
  </link>

  <joint name="waist" type="revolute">
    <parent link="base"/>
    <child link="turret"/>
    <origin xyz="0 0 0.04"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0" upper="3.0" effort="10" velocity="6"/>
    <dynamics damping="0.3" friction="0"/>
  </joint>

  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.16"/>
      <mass value="3.0"/>
      <inertia ixx="0.0304" iyy="0.0304" izz="0.0096" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.16"/>
      <geometry><cylinder radius="0.08" length="0.32"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.015"/>
      <geometry><cylinder radius="0.083" length="0.03"/></geometry>
      <material name="orange"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.16"/>
      <geometry><cylinder radius="0.08" length="0.32"/></geometry>
      <material name="white"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.36" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.062" length="0.15"/></geometry>
      <material name="graphite"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.36" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.04" length="0.166"/></geometry>
      <material name="orange"/>
    </visual>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.36"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.6" upper="1.6" effort="20" velocity="6"/>
    <dynamics damping="0.3" friction="0"/>
  </joint>

  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.2"/>
      <mass value="1.5"/>
      <inertia ixx="0.0206" iyy="0.0206" izz="0.0012" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.04" length="0.4"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.04" length="0.4"/></geometry>
      <material name="white"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.4" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.048" length="0.1"/></geometry>
      <material name="graphite"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.4" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.03" length="0.114"/></geometry>
      <material name="orange"/>
    </visual>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.4"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="2.4" effort="8" velocity="6"/>
    <dynamics damping="0.3" friction="0"/>
  </joint>

  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.175"/>
      <mass value="1.0"/>
      <inertia ixx="0.0103646" iyy="0.0103646" izz="0.0003125" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.175"/>
      <geometry><cylinder radius="0.025" length="0.35"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.14"/>
      <geometry><cylinder radius="0.025" length="0.28"/></geometry>
      <material name="white"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.29"/>
      <geometry><cylinder radius="0.028" length="0.03"/></geometry>
      <material name="graphite"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.32"/>
      <geometry><cylinder radius="0.011" length="0.04"/></geometry>
      <material name="graphite"/>
    </visual>
  </link>

  <joint name="tip_mount" type="fixed">
    <parent link="forearm"/>
    <child link="tip"/>
    <origin xyz="0 0 0.35"/>
  </joint>

  <link name="tip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.1"/>
      <inertia ixx="1.296e-05" iyy="1.296e-05" izz="1.296e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.018"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.018"/></geometry>
      <material name="blue"/>
    </visual>
  </link>
</robot>
