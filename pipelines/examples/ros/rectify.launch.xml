<!-- ros2 launch rectify.launch.xml namespace:=/front -->
<launch>
  <arg name="namespace" default="/camera"/>
  <arg name="use_sim_time" default="false"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(dirname)/large-images.xml"/>
  <executable output="screen"
    cmd="planeflow run $(dirname)/rectify.toml --ros-args -r __node:=rectify -r __ns:=$(var namespace) -p use_sim_time:=$(var use_sim_time)"/>
</launch>
