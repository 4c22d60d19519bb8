base:
- x
- y
- heading
forces:
  body_left: left
  body_right: right
rolls:
- body_left_wheel
- body_right_wheel
urdf: '<robot name="robot">

  <link name="axle"/><link name="body"><inertial><origin xyz="0.0 0.0 0.29217750224963235"
  rpy="0.0 0.0 0.0"/><mass value="5.127324364025332"/><inertia ixx="0.17049736195256726"
  iyy="0.13639788956205381" izz="0.06819894478102691" ixy="0" ixz="0" iyz="0"/></inertial></link>

  <joint name="pitch" type="continuous"><parent link="axle"/><child link="body"/><origin
  xyz="0.0 0.0 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 1.0 0.0"/><limit lower="-9"
  upper="9" effort="999" velocity="99"/></joint>

  <link name="body_left_wheel"><inertial><origin xyz="0.0 0.0 0.0" rpy="0.0 0.0 0.0"/><mass
  value="0.5106008256640571"/><inertia ixx="0.0013275621467265482" iyy="0.0025530041283202856"
  izz="0.0013275621467265482" ixy="0" ixz="0" iyz="0"/></inertial><collision><origin
  rpy="1.5708 0 0"/><geometry><cylinder radius="0.1" length="0.02"/></geometry></collision></link>

  <joint name="body_left" type="continuous"><parent link="body"/><child link="body_left_wheel"/><origin
  xyz="0.0 0.2 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 1.0 0.0"/><limit lower="-9"
  upper="9" effort="999" velocity="99"/></joint>

  <link name="body_right_wheel"><inertial><origin xyz="0.0 0.0 0.0" rpy="0.0 0.0 0.0"/><mass
  value="0.4492026956239042"/><inertia ixx="0.0011679270086221508" iyy="0.002246013478119521"
  izz="0.0011679270086221508" ixy="0" ixz="0" iyz="0"/></inertial><collision><origin
  rpy="1.5708 0 0"/><geometry><cylinder radius="0.1" length="0.02"/></geometry></collision></link>

  <joint name="body_right" type="continuous"><parent link="body"/><child link="body_right_wheel"/><origin
  xyz="0.0 -0.2 0.0" rpy="0.0 0.0 0.0"/><axis xyz="0.0 1.0 0.0"/><limit lower="-9"
  upper="9" effort="999" velocity="99"/></joint>

  </robot>'
